# DALI and PyTorch need different builds of one library, so DALI has an environment of its own.
name: voxtrain-dali
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nvidia-dali-python=1.53.*
  - numpy
