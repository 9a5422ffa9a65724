# The example plug-in, which the demo fuzzes.
add_library(buggy_rms_norm MODULE buggy_rms_norm.c)
target_link_libraries(buggy_rms_norm PRIVATE ulpgate::target m)
set_target_properties(buggy_rms_norm PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)
