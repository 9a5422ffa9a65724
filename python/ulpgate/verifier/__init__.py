"""The Python of `ulpgate verify`. ci/verify/worker.h has its processes, and C decides."""
