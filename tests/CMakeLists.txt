# *_test.cpp are unit tests, and *_race.cpp are those that ThreadSanitizer runs too.
# *_job.cpp start the program as users do.
include(GoogleTest)

add_library(test_support STATIC support/support.cpp support/process.cpp support/pytorch_fixture.cpp)
target_link_libraries(test_support PUBLIC voxtrain_cli device_checks GTest::gtest)
target_compile_options(test_support PRIVATE -O0)
target_compile_definitions(test_support PUBLIC
  VOXTRAIN_SOURCE="${PROJECT_SOURCE_DIR}"
  VOXTRAIN_PROGRAM="$<TARGET_FILE:voxtrain>"
  VOXTRAIN_MPIRUN="${MPIEXEC_EXECUTABLE}")

# The sanitizers leave out long tests whose time goes on cuDNN or on the references, or on code that
# smaller tests run too.
set(test_filter *)
if(VOXTRAIN_SANITIZE)
  string(JOIN : test_filter -Card/Planning.* OperatorTable.GradientsMatch* OperatorTable.AnOperationNeeds*
    CudaDevice.MatchesPyTorch CpuDevice.GetsTheConvolutionsOfARealNetworkRight Split.GivesTheLoss*)
endif()

# voxtrain_tests(NAME LABEL sources...)
function(voxtrain_tests name label)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  # Tests are compiled far more often than their own code is hot.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 16
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  if(label)
    # MPI keeps memory to the end on purpose, so the leak check would only report that.
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER ${test_filter}
      PROPERTIES LABELS ${label} TIMEOUT 900 ENVIRONMENT ASAN_OPTIONS=detect_leaks=0
      ENVIRONMENT_MODIFICATION UCX_MEM_EVENTS=set:no) # see system/conftest.py
  endif()
endfunction()

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB_RECURSE race_sources CONFIGURE_DEPENDS *_race.cpp)
file(GLOB_RECURSE job_sources CONFIGURE_DEPENDS *_job.cpp)
list(FILTER unit_sources EXCLUDE REGEX /device/cuda/)
list(FILTER job_sources EXCLUDE REGEX /device/cuda/)
set_source_files_properties(device/cpu/panels_test.cpp PROPERTIES COMPILE_OPTIONS "-Wno-psabi;-fopenmp-simd")
voxtrain_tests(unit_tests unit ${unit_sources} ${race_sources})
target_link_libraries(unit_tests PRIVATE fuzz_targets)
if(VOXTRAIN_HAS_CUDA)
  add_subdirectory(device/cuda)
endif()
if(VOXTRAIN_SANITIZE)
  return()
endif()

voxtrain_tests(job_tests job ${job_sources})
add_dependencies(job_tests voxtrain)

# For `make races`. The layers whose threads these tests meet are compiled again, and are linked
# before the ordinary ones.
add_executable(race_tests EXCLUDE_FROM_ALL ${race_sources})
set(racing race_tests)
foreach(layer base cluster store feed run)
  get_target_property(sources voxtrain_${layer} SOURCES)
  add_library(racing_${layer} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(racing_${layer} PUBLIC voxtrain_${layer})
  target_link_libraries(race_tests PRIVATE racing_${layer})
  list(APPEND racing racing_${layer})
endforeach()
foreach(target IN LISTS racing)
  target_compile_options(${target} PRIVATE -fsanitize=thread -Og -g1)
endforeach()
target_link_options(race_tests PRIVATE -fsanitize=thread)
target_link_libraries(race_tests PRIVATE GTest::gtest_main)
set_target_properties(race_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# The program as it is without CUDA and the AWS SDK: their stand-ins come first, and so are linked.
file(GLOB stand_ins "${PROJECT_SOURCE_DIR}/src/*/absent/*.cpp" "${PROJECT_SOURCE_DIR}/src/*/*/absent/*.cpp")
add_executable(voxtrain_bare "${PROJECT_SOURCE_DIR}/src/cli/main.cpp" ${stand_ins})
target_link_libraries(voxtrain_bare PRIVATE voxtrain_cli)
set_target_properties(voxtrain_bare PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(one_step net/one_step.cpp)
target_link_libraries(one_step PRIVATE $<TARGET_NAME_IF_EXISTS:cuda_harness> voxtrain_model voxtrain_device_cpu voxtrain_device_cuda)
target_compile_options(one_step PRIVATE -O0)
set_target_properties(one_step PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

voxtrain_tests(three_ranks "" cluster/three_ranks.cpp)
add_test(NAME ThreeRanks COMMAND "${MPIEXEC_EXECUTABLE}" -n 3 $<TARGET_FILE:three_ranks>)
set_tests_properties(ThreeRanks PROPERTIES LABELS job TIMEOUT 120 ENVIRONMENT
  "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")

# Each layer is linked whole with only what it names, so a dependency the wrong way fails here.
file(CONFIGURE OUTPUT empty_main.c CONTENT "int main(void) { return 0; }\n")
get_property(layers GLOBAL PROPERTY VOXTRAIN_LAYERS)
foreach(layer IN LISTS layers)
  add_executable(${layer}_alone "${CMAKE_CURRENT_BINARY_DIR}/empty_main.c")
  target_link_libraries(${layer}_alone PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${layer}>")
  set_target_properties(${layer}_alone PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/layers")
endforeach()
