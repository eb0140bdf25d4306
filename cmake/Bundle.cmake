# The files that every MONAI bundle has, as strings in the program.
foreach(file inference.json pipeline.py README.md)
  get_filename_component(name ${file} NAME_WE)
  set(path "${PROJECT_SOURCE_DIR}/src/model/bundle/${file}")
  file(READ "${path}" bundle_${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
endforeach()
file(CONFIGURE OUTPUT bundle/bundle_texts.hpp @ONLY CONTENT [[
#pragma once
namespace voxtrain::bundle_texts {
constexpr const char* inference = R"text(@bundle_inference@)text";
constexpr const char* pipeline = R"text(@bundle_pipeline@)text";
constexpr const char* readme = R"text(@bundle_README@)text";
}
]])
target_include_directories(voxtrain_model SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/bundle")
