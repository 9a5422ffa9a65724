# Compiled here only to be checked: its test builds it in two ways.
add_library(offset_kernel OBJECT offset_kernel.c)
target_link_libraries(offset_kernel PRIVATE ulpgate::target)
