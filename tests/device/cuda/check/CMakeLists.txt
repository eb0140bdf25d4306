# What a bare GPU machine can build. The device itself is added by whoever links it.
add_library(whole_steps STATIC whole_steps.cpp)
target_link_libraries(whole_steps PUBLIC operator_table)

add_library(gpu_check_main OBJECT gpu_check.cpp)
target_link_libraries(gpu_check_main PUBLIC whole_steps nvidia_headers)
target_include_directories(gpu_check_main PRIVATE "${PROJECT_SOURCE_DIR}/src/device/cuda")

if(NOT VOXTRAIN_SANITIZE)
  add_executable(gpu_check)
  target_link_libraries(gpu_check PRIVATE gpu_check_main voxtrain_device_cuda)
  set_target_properties(gpu_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
