# voxtrain_layer(FOLDER [USES layers...] [LIBRARIES targets...])
#
# Makes the library voxtrain_FOLDER from src/FOLDER. It links only the layers that it names, and
# each layer is linked alone in the tests, so a dependency that points the wrong way fails to link.
function(voxtrain_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  string(REPLACE "/" "_" target "voxtrain_${folder}")
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM layer_USES PREPEND voxtrain_)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC voxtrain_options ${layer_USES} ${layer_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY VOXTRAIN_LAYERS ${target})
endfunction()
