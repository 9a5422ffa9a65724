add_executable(trials trials.c)
target_link_libraries(trials PRIVATE ulpgate_library)
