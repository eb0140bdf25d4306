#pragma once

/// Marks per-voxel maths that is written once and built by both the host and the CUDA compiler.
#ifdef __CUDACC__
#define VOXTRAIN_PORTABLE __host__ __device__ inline
#define VOXTRAIN_UNROLL _Pragma("unroll")
#else
#define VOXTRAIN_PORTABLE inline
#define VOXTRAIN_UNROLL _Pragma("GCC unroll 12")
#endif
