# voxtrain_embed(TARGET NAME FOLDER patterns...)
#
# Puts the files of FOLDER that match into the program. TARGET can then include NAME.hpp, whose
# `embedded::NAME` has the path and the text of each.
function(voxtrain_embed target name folder)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE "${folder}" ${patterns})
  set(entries "")
  foreach(file ${files})
    file(READ "${folder}/${file}" text)
    string(APPEND entries "    {\"${file}\", R\"text(${text})text\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${file}")
  endforeach()
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/embedded/${name}.hpp" @ONLY CONTENT [[
#pragma once
namespace voxtrain::embedded {
constexpr struct {
  const char* path;
  const char* text;
} @name@[] = {
@entries@};
}
]])
  target_include_directories(${target} SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/embedded")
endfunction()
