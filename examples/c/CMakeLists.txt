# The example plug-in, which the demo fuzzes.
add_library(buggy_rms_norm MODULE buggy_rms_norm.c)
target_link_libraries(buggy_rms_norm PRIVATE ulpgate::target m)
set_target_properties(buggy_rms_norm PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)

# A plug-in that defines its op. The program that loads it has the functions of <ulpgate/op.h>.
add_library(own_op MODULE own_op.c)
target_include_directories(own_op PRIVATE ${PROJECT_SOURCE_DIR}/oracle/include)
target_link_libraries(own_op PRIVATE ulpgate::target m)
set_target_properties(own_op PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)
