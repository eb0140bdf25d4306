# Linters, and the Python readers that `make test-all` checks our files with.
name: voxtrain-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.*
  - llvm-openmp # omp.h for clang-tidy
  - shellcheck
  - python=3.12
  - ruff
  - mypy
  - pytest
  - h5py
  - nibabel
