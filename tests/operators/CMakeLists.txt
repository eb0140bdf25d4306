add_library(operator_table STATIC reference.cpp reference_exchanges.cpp reference_losses.cpp reference_patches.cpp
            reference_regridding.cpp reference_voxelwise.cpp table.cpp table_nodes.cpp trial.cpp)
target_link_libraries(operator_table PUBLIC voxtrain_benchmark)
target_include_directories(operator_table PUBLIC ..)
target_compile_options(operator_table PRIVATE -O1)
# Its convolutions in float64 would take most of the sanitized tests' time.
if(VOXTRAIN_SANITIZE)
  set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
