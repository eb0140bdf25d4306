# gpu_check, which a bare GPU machine can build, and which an installation carries.
add_library(device_checks STATIC full_size.cpp report.cpp views.cpp whole_steps.cpp)
target_link_libraries(device_checks PUBLIC operator_table)

# The CUDA device is added by whoever links it.
add_library(gpu_check_main OBJECT gpu_check.cpp)
target_link_libraries(gpu_check_main PUBLIC device_checks)
if(TARGET voxtrain_device_cpu)
  target_link_libraries(gpu_check_main PUBLIC voxtrain_device_cpu)
  target_compile_definitions(gpu_check_main PRIVATE VOXTRAIN_HAS_CPU_DEVICE)
endif()

if(NOT VOXTRAIN_SANITIZE)
  add_executable(gpu_check)
  target_link_libraries(gpu_check PRIVATE gpu_check_main voxtrain_device_cuda)
  set_target_properties(gpu_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
