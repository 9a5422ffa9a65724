ulpgate_library_sources(steps.c)
target_link_libraries(ulpgate_library PRIVATE PkgConfig::OPENBLAS)

# The catalogue is the list of files in ops/.
file(GLOB ops CONFIGURE_DEPENDS ops/*.c)
target_sources(ulpgate_library PRIVATE ${ops})
list(TRANSFORM ops REPLACE "^.*/([^/]+)\\.c$" "UG_LISTED(\\1)\n")
string(JOIN "" listed ${ops})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/oracle/ops.inc CONTENT "${listed}")

# The vector loops, once for each instruction set.
function(ulpgate_steps name)
  add_library(steps_${name} OBJECT steps.c)
  target_link_libraries(steps_${name} PRIVATE ulpgate_internal)
  target_compile_definitions(steps_${name} PRIVATE
    UG_STEPS_${name} UG_STEPS_TABLE=ug_steps_${name} UG_STEPS_NAME="${name}")
  set_target_properties(steps_${name} PROPERTIES COMPILE_FLAGS "${ARGN}")
  target_sources(ulpgate_library PRIVATE $<TARGET_OBJECTS:steps_${name}>)
endfunction()

ulpgate_steps(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  ulpgate_steps(avx2 "-mavx2 -mfma")
  ulpgate_steps(avx512 "-mavx512f -mavx512dq -mfma")
  target_compile_definitions(ulpgate_library PRIVATE UG_X86_VECTORS)
  target_link_libraries(ulpgate_library PRIVATE mvec)
endif()
