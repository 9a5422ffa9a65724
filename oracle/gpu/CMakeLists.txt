# Nothing here needs CUDA to build: the kernels are embedded as text, and compiled at run time.
ulpgate_sources(ulpgate_library .)
ulpgate_embed(compiler.c base/dtype.h oracle/budget/rounding.h oracle/budget/rule.h oracle/budget/score.h
  oracle/gpu/kernels/arguments.h oracle/gpu/kernels/platform.cuh oracle/gpu/kernels/elements.cuh
  oracle/gpu/kernels/sweep.cuh oracle/graph/primitives.h
  base/narrow.h oracle/budget/grid.h oracle/budget/code_score.h oracle/gpu/kernels/codes.cuh)
ulpgate_embed(program.c oracle/gpu/kernels/shake.cuh oracle/budget/spread_noise.h base/random.h)
ulpgate_embed(run.c oracle/gpu/kernels/reductions.cu)
ulpgate_embed(spread.c oracle/gpu/spread.cu oracle/gpu/spread_arguments.h oracle/budget/spread_noise.h
  oracle/budget/spread_score.h base/random.h)
ulpgate_embed(tensors.c oracle/gpu/kernels/tensors.cu base/random.h)
