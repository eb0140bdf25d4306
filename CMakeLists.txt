cmake_minimum_required(VERSION 3.25)
project(voxtrain VERSION 0.1.0 LANGUAGES C CXX)

option(VOXTRAIN_TESTS "Build the tests" ON)
option(VOXTRAIN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(VOXTRAIN_GPU_CHECK_ONLY "Build only what a bare GPU machine can" OFF)

find_package(Threads REQUIRED)
include(cmake/Options.cmake)
include(cmake/Layers.cmake)

# Each layer uses only those above it in this file.
voxtrain_layer(base)
voxtrain_layer(graph USES base)
voxtrain_layer(net USES graph)
include(cmake/Cuda.cmake)

if(VOXTRAIN_GPU_CHECK_ONLY)
  add_subdirectory(tests/operators)
  add_subdirectory(tests/device/cuda/check)
  return()
endif()

include(cmake/Dependencies.cmake)

voxtrain_layer(device/cpu USES graph LIBRARIES DNNL::dnnl OpenMP::OpenMP_CXX)
voxtrain_layer(cluster USES graph LIBRARIES MPI::MPI_C Threads::Threads)
voxtrain_layer(h5 USES base LIBRARIES HDF5::HDF5 MPI::MPI_C)
voxtrain_layer(image USES graph LIBRARIES ZLIB::ZLIB deflate)
voxtrain_layer(store USES cluster h5 image net LIBRARIES nlohmann_json::nlohmann_json)
voxtrain_layer(model USES store)
voxtrain_layer(ingest USES store)
voxtrain_layer(feed USES store)
voxtrain_layer(infer USES ingest model)
voxtrain_layer(train USES feed infer)
voxtrain_layer(cli USES train device_cpu device_cuda LIBRARIES Boost::program_options)

# Eight-float vectors are passed only between inlined functions, so their ABI does not matter.
target_compile_options(voxtrain_device_cpu PRIVATE -Wno-psabi)
target_compile_definitions(voxtrain_cli PRIVATE VOXTRAIN_VERSION="${PROJECT_VERSION}")

add_executable(voxtrain src/cli/main.cpp)
target_link_libraries(voxtrain PRIVATE voxtrain_cli)

if(VOXTRAIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
