# The readers' targets, and with VOXTRAIN_FUZZ the program that libFuzzer drives through them.
add_library(fuzz_targets STATIC targets.cpp)
target_link_libraries(fuzz_targets PUBLIC voxtrain_pack)
target_compile_options(fuzz_targets PRIVATE -O0)
target_compile_definitions(fuzz_targets PRIVATE VOXTRAIN_SOURCE="${PROJECT_SOURCE_DIR}")

if(VOXTRAIN_FUZZ)
  add_executable(fuzzer fuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzzer.cpp) # so that it goes on compiling, and is linted
endif()
target_link_libraries(fuzzer PRIVATE fuzz_targets)
