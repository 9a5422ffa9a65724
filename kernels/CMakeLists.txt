ulpgate_library_sources()

add_subdirectory(cpu)
if(CMAKE_CUDA_COMPILER_LOADED)
  add_subdirectory(cuda)
endif()
