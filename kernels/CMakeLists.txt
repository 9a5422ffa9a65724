ulpgate_sources(ulpgate_library .)

# Each target's folder calls this before it builds anything.
# If it is not `available`, the rest of that file is
# passed over, and whoever asks for the target is told what it `needs`.
macro(ulpgate_shipped_target available needs)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  set(shipped "${shipped} UG_LISTED(${name}, \"${needs}\")" PARENT_SCOPE)
  if(NOT ${available})
    message(STATUS "The ${name} target is left out: it needs ${needs}")
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY ULPGATE_SHIPPED_TARGETS ulpgate_${name})
endmacro()

# Makes the plug-in of a target's folder from those sources and the files in its ops/. Each of those,
# NAME.c or NAME.cu, defines NAME_kernel, and has a line KERNEL(NAME) in the "ops/list.h" made here.
function(ulpgate_shipped_library)
  file(GLOB ops CONFIGURE_DEPENDS ops/*.c ops/*.cu)
  add_library(ulpgate_${name} MODULE ${ARGN} ${ops})
  list(TRANSFORM ops REPLACE "^.*/([^/]+)\\.cu?$" "KERNEL(\\1)\n")
  string(JOIN "" listed ${ops})
  file(CONFIGURE OUTPUT ops/list.h CONTENT "${listed}")
  target_include_directories(ulpgate_${name} PRIVATE . ../common ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(ulpgate_${name} PRIVATE ulpgate::target)
  target_compile_options(ulpgate_${name} PRIVATE ${with_missing})
  set_target_properties(ulpgate_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/ulpgate
    C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
endfunction()

# The targets that ship are the folders here that build, and the adapters.
file(GLOB builds CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(build ${builds})
  cmake_path(GET build PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
file(GLOB adapters CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/ulpgate/adapters/[a-z]*.py)
list(TRANSFORM adapters REPLACE "^.*/([^/]+)\\.py$" " UG_LISTED(\\1, NULL)")
string(JOIN "" shipped ${shipped} ${adapters})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/kernels/shipped.h
  CONTENT "#define UG_SHIPPED_TARGETS(UG_LISTED)${shipped}\n")
