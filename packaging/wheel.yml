# What `./dev wheel` needs besides environment.yml.
name: ulpgate
channels: [conda-forge, nodefaults]
dependencies:
  - python 3.12.*
  - auditwheel >=6.5
  - patchelf
  - wheel
  # What it builds runs on any driver since CUDA 12.4's.
  - cuda-nvcc-impl 12.4.*
  # Later builds bring ICU, and with it a libstdc++ newer than old systems have.
  - libcurl <8.21
