# The `cuda` target: a plug-in like any user's. The runtime is linked in, and finds the driver when
# it is first called, so the library loads on a machine that has neither.
ulpgate_shipped_target(CMAKE_CUDA_COMPILER_LOADED "the CUDA toolkit's nvcc")
ulpgate_shipped_library(target.cu runtime.cu loss.cu multiply.cu rotate.cu scaled.cu)
target_link_options(ulpgate_cuda PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(ulpgate_cuda PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static)
