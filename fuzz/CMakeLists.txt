ulpgate_library_sources(coverage_hooks.c repro_template.c)
ulpgate_embed(reproducer.c fuzz/repro_template.c kernels/include/ulpgate/target.h)
target_link_libraries(ulpgate_library PRIVATE ${LIBFUZZER} stdc++ pthread)

# Compiled only to be checked: what runs is each finding's copy of it.
add_library(repro_template OBJECT repro_template.c)
target_link_libraries(repro_template PRIVATE ulpgate::target)
