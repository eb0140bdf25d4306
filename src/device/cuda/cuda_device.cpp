#include "voxtrain/device/cuda/cuda_device.hpp"

#include <algorithm>
#include <optional>

#include "blas.hpp"
#include "convolutions.hpp"
#include "program.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

/// What a multiprocessor does in a whole bf16 step of a 128³ U-Net. These are estimates, from
/// NVIDIA's published times for the A100 and the H100; the graphics cards' have half the A100's
/// peak.
double multiprocessor_flops(const cudaDeviceProp& gpu) {
  if (gpu.major == 9 || gpu.major == 10) return 1400e9;
  return gpu.major == 8 && gpu.minor == 0 ? 730e9 : 400e9;
}

class PinnedStaging final : public Staging {
 public:
  PinnedStaging(Context& context, std::size_t bytes)
      : context_(context), block_(allocate_pinned(bytes)), bytes_(bytes) {
    if (!is_small()) context.reserve_landing(bytes);
  }

  std::span<std::byte> host() override { return {static_cast<std::byte*>(block_.get()), bytes_}; }

  void upload(std::span<const Piece> pieces) override {
    const ProfilerRange range("upload");
    if (!is_small()) {
      context_.upload_early(host().data(), pieces, copied_);
      return;
    }
    for (const Piece& piece : pieces)
      copy(piece.on_device, &host()[piece.offset], piece.bytes, cudaMemcpyHostToDevice);
  }

  void download(const Piece& piece) override {
    copy(&host()[piece.offset], piece.on_device, piece.bytes, cudaMemcpyDeviceToHost);
  }

  void wait() override {
    const ProfilerRange range("wait for the GPU");
    context_.wait_for(copied_);
  }

 private:
  /// A few values go straight to their place, and leave the landing buffer to the next batch.
  [[nodiscard]] bool is_small() const { return bytes_ <= 256; }

  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    VOXTRAIN_CUDA(cudaMemcpyAsync, to, from, bytes, kind, context_.compute());
    VOXTRAIN_CUDA(cudaEventRecord, copied_.get(), context_.compute());
  }

  Context& context_;
  PinnedMemory block_;
  std::size_t bytes_;
  Event copied_ = make_event();
};

class CudaDevice final : public Device {
 public:
  CudaDevice(const CudaOptions& options, Mesh& ranks)
      : context_(options, ranks), convolutions_(context_) {}

  [[nodiscard]] DeviceTraits traits() const override {
    const cudaDeviceProp& gpu = context_.properties();
    return {.description = concat("cuda (", gpu.name, ", ", show_bytes(gpu.totalGlobalMem), ')'),
            .is_gpu = true,
            .fast_bf16 = true,
            .channel_multiple = pack_channels,
            .largest_micro_batch = 256,
            .bucket_bytes = bucket_bytes,
            .nominal_flops = gpu.multiProcessorCount * multiprocessor_flops(gpu)};
  }

  [[nodiscard]] std::size_t free_memory() const override {
    // The libraries still take some for their kernels, graphs and channels.
    constexpr std::size_t for_libraries = std::size_t{512} << 20U;
    std::size_t free = 0;
    std::size_t total = 0;
    VOXTRAIN_CUDA(cudaMemGetInfo, &free, &total);
    return free - std::min(free, for_libraries);
  }

  void connect_parts() override { context_.connect(Mesh::Axis::parts); }

  Allocation allocate(std::size_t bytes) override {
    return {static_cast<std::byte*>(allocate_on_device(bytes).disown()),
            [](std::byte* block) { const DeviceMemory freed(block); }};
  }

  std::unique_ptr<Staging> make_staging(std::size_t bytes) override {
    return std::make_unique<PinnedStaging>(context_, bytes);
  }

  void clear(std::byte* on_device, std::size_t bytes) override {
    VOXTRAIN_CUDA(cudaMemsetAsync, on_device, 0, bytes, context_.compute());
  }

  void upload(std::byte* on_device, std::span<const std::byte> from) override {
    copy_pageable(on_device, from.data(), from.size(), cudaMemcpyHostToDevice);
  }

  void download(std::span<std::byte> to, const std::byte* on_device) override {
    copy_pageable(to.data(), on_device, to.size(), cudaMemcpyDeviceToHost);
  }

  std::size_t workspace_bytes(const Op& op) override { return kernel_for(op).workspace_bytes; }

  std::unique_ptr<Program> compile(const Ops& ops, const Memory& memory) override {
    const ProfilerRange range("compile");
    std::vector<Kernel> kernels;
    for (const Op& op : ops) {
      const Kernel& kernel = kernels.emplace_back(kernel_for(op));
      if (kernel.prepare) kernel.prepare(memory);
    }
    return std::make_unique<CudaProgram>(context_, ops, std::move(kernels), memory);
  }

  double exposed_reduce_seconds() override { return context_.exposed_seconds(); }

 private:
  void copy_pageable(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    context_.synchronise();  // the copy would wait for earlier work too, but with no deadline
    VOXTRAIN_CUDA(cudaMemcpyAsync, to, from, bytes, kind, context_.compute());
    context_.synchronise();
  }

  Kernel kernel_for(const Op& op) {
    return std::visit(
        [this]<class Known>(const Known& known) -> Kernel {
          if constexpr (std::is_same_v<Known, AllReduce>) {
            return sum_kernel(known);
          } else if constexpr (std::is_same_v<Known, Exchange>) {
            return exchange_kernel(known);
          } else if constexpr (std::is_same_v<Known, Wait>) {
            return {.run = [this, known](const Memory& /*memory*/) { context_.join(known.among); }};
          } else if constexpr (std::is_base_of_v<Convolution, Known>) {
            if (known.groups > 1)
              return grouped_convolution(problem_of(known), context_.launcher());
            std::vector<Kernel> kernels;
            for (const Known& part : with_one_input_each(known))
              kernels.push_back(convolutions_.make_kernel(problem_of(part)));
            return in_turn(kernels);
          } else if constexpr (std::is_same_v<Known, Update>) {
            return update_kernel(known);
          } else {
            return make_kernel(known, context_.launcher());
          }
        },
        op);
  }

  Kernel sum_kernel(const AllReduce& op) {
    return {.run =
                [this, op](const Memory& memory) {
                  context_.start_sums(memory.at<float>(op.values), op.shares());
                },
            .prepare = [this](const Memory& /*memory*/) { context_.connect(); }};
  }

  Kernel exchange_kernel(const Exchange& op) {
    const auto parcels_of = [](const std::vector<Exchange::Message>& messages,
                               const Memory& memory) {
      std::vector<Parcel> parcels;
      for (const auto& [tensor, part] : messages)
        parcels.push_back({{memory.at(tensor), tensor.bytes()}, part});
      return parcels;
    };
    return {.run =
                [=, this](const Memory& memory) {
                  context_.start_exchange(parcels_of(op.sends, memory),
                                          parcels_of(op.receives, memory));
                },
            .prepare = [this](const Memory& /*memory*/) { connect_parts(); }};
  }

  Kernel update_kernel(const Update& op) {
    const int rank = op.ranks > 1 ? context_.ranks().rank() : 0;
    Kernel first = update_but_for_filters(op, rank, context_.launcher(), [this](float* value) {
      context_.start_sum(value, 1);
      context_.join();
    });
    if (op.filters.empty()) return first;
    if (!blas_) blas_.emplace(context_.compute());
    return in_turn({first,
                    filter_steps(op, muon::own_filters(op, rank), context_.launcher(), *blas_),
                    hand_out_kernel(op, rank)});
  }

  /// Each filter's new values go from its owner to every rank's parameters.
  Kernel hand_out_kernel(const Update& op, int rank) {
    const std::vector<Share> filters = muon::filter_shares(op);
    const auto broadcast = [=, this](void* values, std::size_t value_bytes) {
      if (!op.deals_filters()) return;
      context_.start_broadcasts(static_cast<std::byte*>(values), value_bytes, filters);
      context_.join();
    };
    if (!op.masters.exists())
      return {
          .run = [=](const Memory& memory) { broadcast(memory.at(op.parameters), sizeof(float)); }};
    WorkspaceLayout workspace;
    const auto rounded = workspace.reserve<Bf16>(op.parameters.elements());
    return {workspace.bytes(), [=, launcher = context_.launcher()](const Memory& memory) {
              Bf16* sent = rounded.in(memory);
              for (const auto& [first, count, owner] : filters) {
                if (owner == rank)
                  convert(launcher, memory.at<float>(op.masters) + first, sent + first, count);
              }
              broadcast(sent, sizeof(Bf16));
              for (const auto& [first, count, owner] : filters)
                convert(launcher, sent + first, memory.at<float>(op.parameters) + first, count);
            }};
  }

  Context context_;
  Convolutions convolutions_;
  std::optional<Blas> blas_;  ///< only Muon needs the library
};

}  // namespace
}  // namespace voxtrain::cuda

std::unique_ptr<voxtrain::Device> voxtrain::make_cuda_device(const CudaOptions& options,
                                                             Mesh& ranks) {
  return std::make_unique<cuda::CudaDevice>(options, ranks);
}
