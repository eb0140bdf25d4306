# How every target is compiled.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a file's time goes on the standard library's templates, which its neighbours use too.
# So a target's sources are compiled as one.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_library(voxtrain_options INTERFACE)
target_include_directories(voxtrain_options INTERFACE "${PROJECT_SOURCE_DIR}/include")

set(host_flags
    -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
    -Wno-missing-field-initializers # designated initialisers leave members at their defaults
    -fno-math-errno -fno-trapping-math # these let loops vectorise, and change no result
    -ffp-contract=fast)
if(VOXTRAIN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1")
  list(APPEND host_flags ${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(voxtrain_options INTERFACE ${sanitizers})
  if(VOXTRAIN_FUZZ)
    list(APPEND host_flags -fsanitize=fuzzer-no-link)
  else()
    # These test every pointer, for a quarter of the time to compile, and ASan catches most of the
    # same faults. The CUDA kernels, whose alignment matters, have that check of their own.
    list(APPEND host_flags
         -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute,pointer-overflow,object-size,vptr,alignment)
  endif()
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND host_flags -Wno-restrict) # GCC bug 105329: false alarms inside std::string
endif()
target_compile_options(voxtrain_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")
