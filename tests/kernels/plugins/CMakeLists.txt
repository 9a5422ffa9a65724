# Plug-ins that misbehave on request, for the tests of the loader, the fuzzer and the oracle.
foreach(name faulty deep codes)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE ulpgate::target m)
  set_target_properties(${name} PROPERTIES
      PREFIX ""
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endforeach()
