targets:
- target: ./kernels.so
  build: cc -O1 -shared -fPIC -I include kernels.c -o kernels.so -lm
dtypes:
- fp32
fuzz_runs: 60
models:
- mini_llama3
runners:
  local:
    devices: cpu
    jobs: 1
    environment:
      LANG: C
