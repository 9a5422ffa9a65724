add_subdirectory(kernels/plugins)
