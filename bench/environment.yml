# The peers that benchmarks run beside us, and that tests/fixtures/make_unet.py needs.
name: voxtrain-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch=2.14.*=cpu_mkl*
  - numpy
  - h5py
