# All that `pip install .` needs to build ulpgate, from conda-forge and without root.
name: ulpgate
channels: [conda-forge, nodefaults]
dependencies:
  - python >=3.10
  - pip
  - scikit-build-core >=0.11
  - cmake >=3.22
  - ninja
  - pkg-config
  # Every nvcc since 12.0 accepts this GCC.
  - gcc 12.*
  - gxx 12.*
  - gcc_linux-64
  - gxx_linux-64
  # What is built runs on any glibc since this one, so also on a cluster's older nodes.
  - sysroot_linux-64 2.17.*
  - dlpack
  - jansson
  - libcurl
  - libsodium
  - openblas
  - pcre2
  - yaml
  - zlib
  # For the xpu target.
  - opencl-headers
  # For the dashboard's server.
  - libmicrohttpd
  - libpq
