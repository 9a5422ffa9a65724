foreach(folder converge converge/* verify)
  ulpgate_sources(ulpgate_library ${folder})
endforeach()
foreach(folder runner runner/* slurm gate render github setup verify/cluster)
  ulpgate_sources(ulpgate_service ${folder})
endforeach()
ulpgate_embed(slurm/commands.c ci/slurm/task.sh ci/slurm/guard.sh)
ulpgate_embed(setup/doctor.c ci/setup/probe.py)
target_link_libraries(ulpgate_library PRIVATE PkgConfig::PCRE2)
ulpgate_embed(setup/init.c ci/setup/templates/config.yaml ci/setup/templates/workflow.yaml
  ci/setup/templates/checkout_base.yaml ci/setup/templates/prepare.yaml ci/setup/templates/spool.yaml
  ci/setup/templates/uploads.yaml ci/setup/templates/kernels.py)
ulpgate_embed(runner/code/source.c ci/runner/code/source.sh)
