foreach(folder graph ops/common budget cpu)
  ulpgate_sources(ulpgate_library ${folder} cpu/steps.c)
endforeach()
target_link_libraries(ulpgate_library PRIVATE PkgConfig::OPENBLAS)

# The catalogue is the list of files in ops/.
ulpgate_sources(ulpgate_library ops)
ulpgate_list(UG_LISTED ops oracle/ops.inc)

add_subdirectory(gpu)

# The vector loops, once for each instruction set; those without budgets, for two types.
function(ulpgate_vectors name set flags)
  add_library(${name}_${set} OBJECT ${ARGN})
  target_link_libraries(${name}_${set} PRIVATE ulpgate_internal PkgConfig::OPENBLAS)
  target_compile_definitions(${name}_${set} PRIVATE
    UG_STEPS_${set} UG_STEPS_NAME="${set}" UG_ENTRY=ug_${name}_${set})
  set_target_properties(${name}_${set} PROPERTIES COMPILE_FLAGS "${flags}")
  target_sources(ulpgate_library PRIVATE $<TARGET_OBJECTS:${name}_${set}>)
endfunction()

function(ulpgate_steps set)
  ulpgate_vectors(steps ${set} "${ARGN}" cpu/steps.c)
  # A step has one operation on values at most, so this changes only the last bits of errors.
  set_source_files_properties(cpu/steps.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
  ulpgate_vectors(doubles ${set} "${ARGN}" cpu/plain/run.c)
  ulpgate_vectors(floats ${set} "${ARGN} -DUG_SINGLE" cpu/plain/run.c)
  if(ARGN AND NOT GLIBC_IS_NEW)
    ulpgate_vectors(libm_doubles ${set} "${ARGN}" ../cmake/old_glibc/vectors.c)
    ulpgate_vectors(libm_floats ${set} "${ARGN} -DUG_SINGLE" ../cmake/old_glibc/vectors.c)
  endif()
endfunction()

ulpgate_steps(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  ulpgate_steps(avx2 "-mavx2 -mfma -mf16c")
  ulpgate_steps(avx512 "-mavx512f -mavx512dq -mfma -mf16c")
  target_compile_definitions(ulpgate_library PRIVATE UG_X86_VECTORS)
  target_link_libraries(ulpgate_library PRIVATE $<$<BOOL:${GLIBC_IS_NEW}>:mvec>)
endif()
