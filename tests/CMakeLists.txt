add_subdirectory(kernels/plugins)
add_subdirectory(bench)
add_subdirectory(ci/converge/checkpoints)
add_subdirectory(harden)
add_subdirectory(ci/converge/native)
add_subdirectory(soak)

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support/cases.c support/backends.c support/gating.c
  support/naive.c)
target_link_libraries(test_support PUBLIC ulpgate_service PkgConfig::CMOCKA)

# Hands random cases, with the oracle's answers, to the Python tests.
add_executable(draw_cases oracle/draw_cases.c)
target_link_libraries(draw_cases PRIVATE test_support)

# Each test_NAME.c is the test FOLDER.NAME, after the folder that it lies in.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source ${sources})
  string(REGEX REPLACE "^(.*/)?([^/]+)/test_(.*)\\.c$" "\\2.\\3" name ${source})
  string(REPLACE "." "_" program test_${name})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
endforeach()

# Compiled here only to be checked: its test builds it.
add_library(one_call OBJECT python/one_call.c)
target_link_libraries(one_call PRIVATE ulpgate::target)

# Give the Python tests a way in below the commands.
add_executable(show_decision ci/render/show_decision.c)
add_executable(run_batch ci/slurm/run_batch.c)
target_link_libraries(show_decision PRIVATE ulpgate_service)
target_link_libraries(run_batch PRIVATE ulpgate_service)

add_subdirectory(oracle/gpu)

# Compiled here only to be checked: tests of CI build it in repositories of their own.
add_library(small_library OBJECT ci/library/kernels.c)
target_link_libraries(small_library PRIVATE ulpgate_internal)
add_library(large_library OBJECT fuzz/many.c)
target_link_libraries(large_library PRIVATE ulpgate::target)

# Compiled here only to be checked: only a build for an old glibc links it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(old_glibc OBJECT ../cmake/old_glibc/vectors.c)
  target_link_libraries(old_glibc PRIVATE ulpgate_internal)
  target_compile_options(old_glibc PRIVATE -DUG_STEPS_avx2 -mavx2 -mfma -mf16c)
endif()
