# Linters, and the readers and servers that `make test-all` checks the program against.
name: voxtrain-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.*
  - clang=22.1.* # the headers that clang-tidy needs
  - compiler-rt=22.1.* # libFuzzer
  - shellcheck
  - python=3.12
  - ruff
  - mypy
  - pytest
  - pytest-xdist
  - h5py
  - nibabel
  - minio-server
  - boto3
  - scikit-learn
  - scipy
  - onnxruntime=*=*cpu
  - onnx
  - tensorboard
  - pydicom
  - pillow
  - tifffile
  - imagecodecs
  - openpyxl
  - xlsxwriter
  - simpleitk
  - pip
  - pip:
      - highdicom
