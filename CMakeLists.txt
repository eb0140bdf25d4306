cmake_minimum_required(VERSION 3.25)
project(voxtrain VERSION 0.1.0 LANGUAGES C CXX)

option(VOXTRAIN_TESTS "Build the tests" ON)
option(VOXTRAIN_S3 "Read and write buckets, if the AWS SDK is found" ON)
option(VOXTRAIN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(VOXTRAIN_FUZZ "With Clang and the sanitizers, also build libFuzzer's program" OFF)
option(VOXTRAIN_GPU_CHECK_ONLY "Build only what a bare GPU machine can" OFF)

find_package(Threads REQUIRED)
include(cmake/Options.cmake)
include(cmake/Layers.cmake)

# Each layer uses only those above it in this file.
voxtrain_layer(base)
voxtrain_layer(graph COLD USES base)
voxtrain_layer(net COLD USES graph)
voxtrain_layer(benchmark COLD USES net)
include(cmake/Cuda.cmake)

if(VOXTRAIN_GPU_CHECK_ONLY)
  add_subdirectory(tests/operators)
  add_subdirectory(tests/check)
  return()
endif()

include(cmake/Dependencies.cmake)

voxtrain_layer(threads USES base LIBRARIES TBB::tbb Threads::Threads)
voxtrain_layer(device/cpu USES graph threads LIBRARIES DNNL::dnnl)
voxtrain_layer(cluster COLD USES graph LIBRARIES MPI::MPI_C hwloc Threads::Threads)
voxtrain_layer(h5 COLD USES base LIBRARIES HDF5::HDF5 MPI::MPI_C)
voxtrain_layer(wire USES base LIBRARIES voxtrain_messages Boost::headers)
voxtrain_layer(image USES graph threads LIBRARIES ZLIB::ZLIB deflate itk_readers PNG::PNG JPEG::JPEG TIFF::TIFF GIF::GIF exif)
voxtrain_layer(dicom USES image LIBRARIES character_sets)
voxtrain_layer(storage COLD USES cluster)
voxtrain_layer(plan COLD USES h5 image net LIBRARIES nlohmann_json::nlohmann_json)
voxtrain_layer(store USES storage plan LIBRARIES OpenSSL::Crypto)
voxtrain_layer(model COLD USES plan wire)
voxtrain_layer(cases USES store dicom LIBRARIES libzip)
voxtrain_layer(dataset COLD USES cases wire LIBRARIES pugixml::pugixml)
voxtrain_layer(scores USES plan)
voxtrain_layer(feed USES store)
voxtrain_layer(infer USES store model scores)
voxtrain_layer(run COLD USES feed infer)
voxtrain_layer(report COLD USES run LIBRARIES PNG::PNG)
voxtrain_layer(pack USES dataset)
voxtrain_layer(predict COLD USES dataset infer)
voxtrain_layer(train COLD USES report cases)
voxtrain_layer(api COLD USES pack predict train device_cpu device_cuda)
voxtrain_layer(cli COLD USES api benchmark LIBRARIES Boost::program_options)

include(cmake/Bundle.cmake)
target_link_libraries(voxtrain_model PRIVATE ONNX::onnx protobuf::libprotobuf)

# Apart from the buckets, so that a test can link their stand-in in their place.
set_source_files_properties(src/storage/storage.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(VOXTRAIN_S3 AND AWSSDK_FOUND)
  target_sources(voxtrain_storage PRIVATE src/storage/s3/bucket.cpp src/storage/s3/client.cpp)
  target_link_libraries(voxtrain_storage PRIVATE aws-cpp-sdk-s3 aws-cpp-sdk-core)
else()
  message(STATUS "Building without the AWS SDK, so without s3:// and gs://")
  target_sources(voxtrain_storage PRIVATE src/storage/absent/no_buckets.cpp)
endif()

# What the kernels inline must not depend on their neighbours.
set_target_properties(voxtrain_device_cpu PROPERTIES UNITY_BUILD OFF)
# Wide vectors are passed only between inlined functions, so their ABI does not matter.
target_compile_options(voxtrain_device_cpu PRIVATE -Wno-psabi -fopenmp-simd)
target_compile_definitions(voxtrain_api PRIVATE VOXTRAIN_VERSION="${PROJECT_VERSION}")
target_compile_definitions(voxtrain_dicom PRIVATE VOXTRAIN_VERSION="${PROJECT_VERSION}")

add_executable(voxtrain src/cli/main.cpp)
target_link_libraries(voxtrain PRIVATE voxtrain_cli)

add_subdirectory(tests/operators)
add_subdirectory(tests/check)

# scripts/install puts what else they need around these.
if(NOT VOXTRAIN_SANITIZE)
  set_target_properties(voxtrain gpu_check PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS voxtrain gpu_check)
endif()

if(VOXTRAIN_TESTS)
  enable_testing()
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests)
endif()
