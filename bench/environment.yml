# The peers that benchmarks run beside us, and that the scripts in tests/fixtures need.
name: voxtrain-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch=2.14.*=cpu_mkl*
  - numpy
  - h5py
  - pip
  - pip:
      - monai
      - nnunetv2==2.8.1
