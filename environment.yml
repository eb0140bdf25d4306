# What voxtrain is built with. `make` installs it under build/, without root.
name: voxtrain
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake>=3.25
  - ninja
  - openmpi=5.0.*
  - hdf5=1.14.*=mpi_openmpi*
  - onednn=3.13.*=threadpool*
  - tbb-devel
  - libboost-devel
  - libhwloc
  - libdeflate
  - zlib
  - libzip
  - openssl
  - nlohmann_json
  - aws-sdk-cpp
  - libitk-devel=5.4.*
  - libprotobuf
  - libonnx
  - inja
  - libpng
  - libjpeg-turbo
  - libtiff
  - giflib
  - libiconv
  - libexif
  - pugixml
  - gtest
  - patchelf # for `make install`
  - xz # for `make package`
