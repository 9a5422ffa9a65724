cmake_minimum_required(VERSION 3.22)
file(STRINGS base/version.h version REGEX "define UG_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(ulpgate VERSION ${version} LANGUAGES C)

option(ULPGATE_SANITIZE "With clang: ASan, UBSan, and the parsers' fuzzer" OFF)
option(ULPGATE_CUDA "Build the cuda target wherever nvcc is found" ON)
option(ULPGATE_TESTS "Our own build: the tests, which need cmocka, and warnings as errors" OFF)
option(ULPGATE_STATIC_BLAS "Link a private OpenBLAS into the library" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow>")
if(ULPGATE_TESTS)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()
if(ULPGATE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -O1
    -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp
    -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/cmake/no_coverage.txt)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/dependencies.cmake)

# The public headers: all that a plug-in needs.
add_library(ulpgate_target INTERFACE)
add_library(ulpgate::target ALIAS ulpgate_target)
target_include_directories(ulpgate_target INTERFACE kernels/include oracle/include)
target_include_directories(ulpgate_target SYSTEM INTERFACE ${DLPACK_INCLUDE})

# What our own code is compiled with. Values must have the same bits everywhere: no contraction.
add_library(ulpgate_internal INTERFACE)
target_include_directories(ulpgate_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(ulpgate_internal INTERFACE _GNU_SOURCE)
target_compile_options(ulpgate_internal INTERFACE -ffp-contract=off -fno-math-errno -fno-trapping-math)
# GCC would clear and copy each ug_set with x86's string instructions, which are slow to start.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(ulpgate_internal INTERFACE $<$<COMPILE_LANGUAGE:C>:-mstringop-strategy=libcall>)
endif()
target_link_libraries(ulpgate_internal INTERFACE ulpgate::target PkgConfig::JANSSON PkgConfig::SODIUM m)
include(cmake/old_glibc.cmake)

# The library holds all that judges kernels and models. Python workers load it too.
add_library(ulpgate_library SHARED)
set_target_properties(ulpgate_library PROPERTIES OUTPUT_NAME ulpgate LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(ulpgate_library PUBLIC ulpgate_internal PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(ulpgate_library PRIVATE -fno-semantic-interposition)
target_link_options(ulpgate_library PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-Bsymbolic-functions)

# What only the command needs: the runner, the gate and the dashboard, with their libraries.
add_library(ulpgate_service STATIC base/version.h)
set_target_properties(ulpgate_service PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(ulpgate_service PUBLIC ulpgate_library
  PkgConfig::YAML PkgConfig::CURL $<TARGET_NAME_IF_EXISTS:PkgConfig::MICROHTTPD>
  $<TARGET_NAME_IF_EXISTS:PkgConfig::POSTGRESQL> pthread)

# Adds the C files of a folder to a library, but for those named.
function(ulpgate_sources library folder)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.c)
  list(TRANSFORM sources REPLACE "^\\./" "")
  list(REMOVE_ITEM sources "" ${ARGN})
  target_sources(${library} PRIVATE ${sources})
endfunction()

# Writes a line MACRO(name) for each C file of a folder, but for those named, so that adding one
# touches no list.
function(ulpgate_list macro folder output)
  file(GLOB names CONFIGURE_DEPENDS ${folder}/*.c)
  list(TRANSFORM names REPLACE "^.*/([^/]+)\\.c$" "\\1")
  list(REMOVE_ITEM names "" ${ARGN})
  list(TRANSFORM names REPLACE ".+" "${macro}(\\0)\n")
  string(JOIN "" listed ${names})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${output} CONTENT "${listed}")
endfunction()

# For a file of either library that uses UG_EMBED().
function(ulpgate_embed source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${source} TARGET_DIRECTORY ulpgate_library PROPERTIES
    OBJECT_DEPENDS "${ARGN}" COMPILE_OPTIONS -Wa,-I${PROJECT_SOURCE_DIR})
endfunction()

add_subdirectory(base)
add_subdirectory(oracle)
add_subdirectory(kernels)
add_subdirectory(fuzz)
add_subdirectory(ci)
add_subdirectory(dashboard)
add_subdirectory(cli)
add_subdirectory(examples/c)

# Python workers find the package beside the library.
file(RELATIVE_PATH package ${PROJECT_BINARY_DIR}/lib/ulpgate ${PROJECT_SOURCE_DIR}/python)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
file(CREATE_LINK ${package} ${PROJECT_BINARY_DIR}/lib/ulpgate/python SYMBOLIC)

include(cmake/install.cmake)

if(ULPGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
