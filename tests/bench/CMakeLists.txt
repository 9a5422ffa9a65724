add_executable(trials trials.c)
target_link_libraries(trials PRIVATE ulpgate_library)
add_library(python_trials MODULE trials.c)
target_link_libraries(python_trials PRIVATE ulpgate_library)

add_library(hunts MODULE hunts.c)
target_link_libraries(hunts PRIVATE ulpgate_library)

add_executable(agreement agreement.c)
target_link_libraries(agreement PRIVATE ulpgate_library)
