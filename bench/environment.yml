# The peers that benchmarks run beside us, and that some tests and the scripts in tests/fixtures need.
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
      - onnxruntime
      - timm
      - hatchling # to install our package without an index
      - fire # for `python -m monai.bundle`
      - nnunetv2==2.8.1
