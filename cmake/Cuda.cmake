# The CUDA device, if nvcc, cuDNN, cuBLAS and NCCL are found; otherwise a stand-in that says why not.
set(VOXTRAIN_CUDA AUTO CACHE STRING "Build the CUDA device: AUTO, ON or OFF")

set(cuda_lacks "it was turned off")
if(VOXTRAIN_CUDA)
  include(CheckLanguage)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE) # look again: a module may have been loaded since
  endif()
  check_language(CUDA)
  set(cuda_lacks "nvcc is not on PATH")
endif()

if(VOXTRAIN_CUDA AND CMAKE_CUDA_COMPILER)
  find_package(CUDAToolkit QUIET)
  # Beside the toolkit, in modules, in conda, or in the wheels that PyTorch brings.
  execute_process(COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                  OUTPUT_VARIABLE wheels ERROR_QUIET)
  list(TRANSFORM wheels APPEND /*)
  file(GLOB wheels ${wheels})
  macro(find_nvidia name header file)
    set(places ${${name}_ROOT} $ENV{${name}_ROOT} $ENV{${name}_HOME} $ENV{${name}_DIR}
               $ENV{EBROOT${name}} "${CUDAToolkit_BIN_DIR}/.." ${CUDAToolkit_INCLUDE_DIRS} $ENV{CONDA_PREFIX})
    find_path(${name}_INCLUDE_DIR ${header} HINTS ${places} ENV CPATH PATHS ${wheels} PATH_SUFFIXES include)
    find_library(${name}_LIBRARY ${file} HINTS "${${name}_INCLUDE_DIR}/.." ${places} ENV LD_LIBRARY_PATH
                 PATH_SUFFIXES lib lib64)
    cmake_path(GET ${name}_LIBRARY PARENT_PATH ${name}_FOLDER)
  endmacro()
  find_nvidia(CUDNN cudnn.h libcudnn.so.9)
  find_nvidia(NCCL nccl.h libnccl.so.2)
  find_nvidia(CUBLAS cublas_v2.h libcublas.so.${CUDAToolkit_VERSION_MAJOR})
  find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS ${wheels}
            PATH_SUFFIXES include)

  set(cuda_lacks "")
  if(CUDAToolkit_VERSION VERSION_LESS 12.0)
    set(cuda_lacks "the toolkit is older than 12.0")
  elseif(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
    set(cuda_lacks "cuDNN 9 was not found; set CUDNN_ROOT")
  elseif(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
    set(cuda_lacks "NCCL 2 was not found; set NCCL_ROOT")
  elseif(NOT CUBLAS_INCLUDE_DIR OR NOT CUBLAS_LIBRARY)
    set(cuda_lacks "cuBLAS was not found; set CUBLAS_ROOT")
  elseif(NOT NVTX_INCLUDE_DIR)
    set(cuda_lacks "the header nvtx3/nvToolsExt.h was not found; set NVTX_INCLUDE_DIR")
  endif()
endif()

if(cuda_lacks AND VOXTRAIN_CUDA STREQUAL "ON")
  message(FATAL_ERROR "The CUDA device cannot be built: ${cuda_lacks}.")
elseif(cuda_lacks)
  message(STATUS "Building without CUDA: ${cuda_lacks}")
else()
  set(VOXTRAIN_HAS_CUDA ON)
  message(STATUS "Building with CUDA ${CUDAToolkit_VERSION}, ${CUDNN_LIBRARY} and ${NCCL_LIBRARY}")
  # Headers only: the libraries are loaded at run time.
  add_library(nvidia_headers INTERFACE IMPORTED)
  find_path(CCCL_INCLUDE_DIR cuda/std/chrono HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl REQUIRED)
  target_include_directories(nvidia_headers INTERFACE
    ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS} ${CCCL_INCLUDE_DIR}
    ${CUBLAS_INCLUDE_DIR} ${NVTX_INCLUDE_DIR})
  target_compile_definitions(nvidia_headers INTERFACE
    VOXTRAIN_CUDNN_FOLDER="${CUDNN_FOLDER}" VOXTRAIN_NCCL_FOLDER="${NCCL_FOLDER}"
    VOXTRAIN_CUBLAS_FOLDER="${CUBLAS_FOLDER}")
  target_link_libraries(nvidia_headers INTERFACE ${CMAKE_DL_LIBS} Threads::Threads)

  # All kernels as one source, which CMake itself does only from 3.31.
  file(GLOB kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/device/cuda/*.cu")
  list(JOIN kernels "\"\n#include \"" kernels)
  set(VOXTRAIN_CUDA_KERNELS "${PROJECT_BINARY_DIR}/kernels.cu")
  file(CONFIGURE OUTPUT "${VOXTRAIN_CUDA_KERNELS}" CONTENT "#include \"${kernels}\"\n")
endif()

# The sanitizers meet the kernels in the tests' harness, where the host compiler builds them.
if(NOT VOXTRAIN_HAS_CUDA OR VOXTRAIN_SANITIZE)
  add_library(voxtrain_device_cuda STATIC src/device/cuda/absent/absent.cpp)
  target_link_libraries(voxtrain_device_cuda PUBLIC voxtrain_graph)
  return()
endif()

# As variables, and not in the cache, so that they follow VOXTRAIN_ALL_GPUS.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  if(NOT VOXTRAIN_ALL_GPUS)
    set(CMAKE_CUDA_ARCHITECTURES 90-real)
  elseif(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90 100-real)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
endif()
enable_language(CUDA)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20) # which CMake learnt only in 3.25.2
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

voxtrain_layer(device/cuda USES graph LIBRARIES nvidia_headers CUDA::cudart_static)
target_sources(voxtrain_device_cuda PRIVATE "${VOXTRAIN_CUDA_KERNELS}")
set_source_files_properties("${VOXTRAIN_CUDA_KERNELS}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(voxtrain_device_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xptxas=--warn-on-spills>")
if(VOXTRAIN_GPU_CHECK_ONLY) # for compute-sanitizer and ncu; it would name the checkout in a package
  target_compile_options(voxtrain_device_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>")
endif()
