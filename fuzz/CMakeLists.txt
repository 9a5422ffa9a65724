foreach(folder . case search trial workers findings report)
  ulpgate_sources(ulpgate_library ${folder}
    search/coverage_hooks.c search/make_seeds.c findings/repro_template.c)
endforeach()
ulpgate_embed(findings/reproducer.c fuzz/findings/repro_template.c kernels/include/ulpgate/target.h)
target_link_libraries(ulpgate_library PRIVATE pthread)

# Compiled only to be checked: what runs is each finding's copy of it.
add_library(repro_template OBJECT findings/repro_template.c)
target_link_libraries(repro_template PRIVATE ulpgate::target)

# The seed corpus: the cases in search/seeds/, from other projects' reports, and a distilled set for each op.
add_executable(make_seeds search/make_seeds.c)
target_link_libraries(make_seeds PRIVATE ulpgate_library)
file(GLOB reported CONFIGURE_DEPENDS search/seeds/*.json)
set(seeds ${PROJECT_BINARY_DIR}/lib/ulpgate/seeds)
add_custom_command(OUTPUT seeds.made DEPENDS make_seeds ${reported}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${seeds}
  COMMAND make_seeds ${seeds}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/search/seeds ${seeds}/reported
  COMMAND ${CMAKE_COMMAND} -E touch seeds.made)
add_custom_target(seeds ALL DEPENDS seeds.made)

# Kernels for NVRTC, and the headers that they share with the host.
ulpgate_embed(trial/arena.c fuzz/trial/mirror.cu fuzz/trial/mirror.h)
ulpgate_embed(case/values_gpu.c fuzz/case/values.cu fuzz/case/recipe.h fuzz/case/patterns.h base/macros.h base/random.h
  base/narrow.h oracle/include/ulpgate/op.h)
