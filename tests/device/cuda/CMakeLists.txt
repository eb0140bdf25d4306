# The CUDA device's unchanged sources, built by the host compiler against the harness.
find_package(Boost 1.74 QUIET CONFIG COMPONENTS context)
if(NOT TARGET Boost::context)
  message(STATUS "Leaving out the CUDA device's tests: Boost.Context was not found")
  return()
endif()

set(device "${PROJECT_SOURCE_DIR}/src/device/cuda")
file(GLOB host_sources CONFIGURE_DEPENDS "${device}/*.cpp" harness/*.cpp)
set(kernels "${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp")
file(CONFIGURE OUTPUT "${kernels}" CONTENT "#include \"harness/prelude.hpp\"\n#include \"${VOXTRAIN_CUDA_KERNELS}\"\n")
# A GPU faults on a misaligned vector, so the harness must too.
set(alignment_check -fsanitize=alignment -fno-sanitize-recover=alignment)
set_source_files_properties("${kernels}" PROPERTIES COMPILE_OPTIONS "${alignment_check}")
# This one stands for cuDNN's own kernels, and its operands are checked before it runs.
set_source_files_properties(harness/convolve.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-sanitize=all")
# Nor is the switch between fibers under test, which most of a kernel's time goes on.
set_source_files_properties(harness/threads.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

add_library(cuda_harness OBJECT ${host_sources} "${kernels}")
target_link_libraries(cuda_harness PUBLIC voxtrain_graph nvidia_headers Boost::context MPI::MPI_C nlohmann_json::nlohmann_json)
target_include_directories(cuda_harness PUBLIC . "${device}")
target_compile_options(cuda_harness PRIVATE -O1)
set_target_properties(cuda_harness PROPERTIES UNITY_BUILD_BATCH_SIZE 9) # its libraries' stand-ins share names
target_compile_definitions(cuda_harness PRIVATE VOXTRAIN_PROFILES="${CMAKE_CURRENT_SOURCE_DIR}/profiles")
target_link_options(cuda_harness PUBLIC -fsanitize=alignment LINKER:--wrap=dlsym,--wrap=MPI_Testall)

voxtrain_tests(cuda_tests cuda device_test.cpp engines_test.cpp floor_test.cpp planning_test.cpp harness_test.cpp)
target_link_libraries(cuda_tests PRIVATE cuda_harness)
if(VOXTRAIN_SANITIZE)
  return()
endif()

add_executable(voxtrain_harness "${PROJECT_SOURCE_DIR}/src/cli/main.cpp")
target_link_libraries(voxtrain_harness PRIVATE cuda_harness voxtrain_cli)
add_executable(gpu_check_harness)
target_link_libraries(gpu_check_harness PRIVATE cuda_harness gpu_check_main)
set_target_properties(voxtrain_harness gpu_check_harness PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

voxtrain_tests(cuda_job_tests cuda training_job.cpp)
target_compile_definitions(cuda_job_tests PRIVATE VOXTRAIN_HARNESS="$<TARGET_FILE:voxtrain_harness>")
add_dependencies(cuda_job_tests voxtrain voxtrain_harness)
