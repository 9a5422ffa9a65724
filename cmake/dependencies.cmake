# Finds the libraries. ./dev and environment.yml list the packages that hold them.
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
find_path(DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)

# The library is loaded beside NumPy and PyTorch. A copy whose symbols are hidden cannot be mixed up
# with their BLAS, nor set its number of threads.
if(ULPGATE_STATIC_BLAS)
  find_library(OPENBLAS_ARCHIVE libopenblas.a HINTS ${OPENBLAS_LIBDIR} REQUIRED)
  set_property(TARGET PkgConfig::OPENBLAS PROPERTY INTERFACE_LINK_LIBRARIES ${OPENBLAS_ARCHIVE})
endif()

# Only the dashboard's server needs these. Our tests need the server.
if(ULPGATE_TESTS)
  set(needed REQUIRED)
endif()
pkg_check_modules(MICROHTTPD ${needed} IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(POSTGRESQL ${needed} IMPORTED_TARGET libpq)
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js NO_DEFAULT_PATH
  NO_CMAKE_FIND_ROOT_PATH ${needed})
if(NOT POSTGRESQL_FOUND)
  set(server_lacks libpq)
  set(commands_left_out serve token delete export)
elseif(NOT MICROHTTPD_FOUND)
  set(server_lacks libmicrohttpd)
  set(commands_left_out serve)
endif()
if(server_lacks)
  list(JOIN commands_left_out ", " names)
  message(WARNING "${server_lacks} was not found, so these commands are left out: ${names}")
elseif(NOT CHART_JS)
  message(WARNING "Chart.js 3 was not found, so the dashboard will have no charts. "
    "Set CHART_JS to the path of its chart.min.js")
endif()

if(ULPGATE_CUDA AND NOT ULPGATE_SANITIZE)
  find_program(NVCC nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
  if(NVCC)
    set(CMAKE_CUDA_COMPILER ${NVCC} CACHE FILEPATH "")
    # Machine code for the H100, and PTX that any card since Turing compiles when it loads.
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "")
    enable_language(CUDA)
  endif()
endif()
