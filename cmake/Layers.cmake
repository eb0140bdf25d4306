# voxtrain_layer(FOLDER [COLD] [USES layers...] [LIBRARIES targets...])
#
# Makes the library voxtrain_FOLDER from src/FOLDER. It links only the layers that it names, and
# each layer is linked alone in the tests, so a dependency that points the wrong way fails to link.
# A COLD layer has no loop over voxels, and is optimised lightly so that it builds sooner.
function(voxtrain_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer COLD "" "USES;LIBRARIES")
  string(REPLACE "/" "_" target "voxtrain_${folder}")
  set(root "${PROJECT_SOURCE_DIR}/src/${folder}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${root}/*.cpp")
  # A stand-in, or what it stands for, is added by whoever knows which is wanted.
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|/(absent|s3)/[^/]*$")
  list(TRANSFORM layer_USES PREPEND voxtrain_)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC voxtrain_options ${layer_USES} ${layer_LIBRARIES})
  if(layer_COLD AND NOT VOXTRAIN_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  set_property(GLOBAL APPEND PROPERTY VOXTRAIN_LAYERS ${target})
endfunction()
