# A plug-in that misbehaves on request, for the tests of the loader and the fuzzer.
add_library(faulty MODULE faulty.c)
target_link_libraries(faulty PRIVATE ulpgate::target m)
set_target_properties(faulty PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
