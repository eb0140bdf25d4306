#include "voxtrain/device/cpu/cpu_device.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/stopwatch.hpp"

namespace voxtrain::cpu {

Allocation allocate_block(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t alignment = bytes < huge_page ? buffer_alignment : huge_page;
  const std::size_t size = round_up(std::max<std::size_t>(bytes, 1), alignment);
  void* block = std::aligned_alloc(alignment, size);
  require(block != nullptr, "cannot allocate ", show_bytes(bytes), "; give the job more memory");
  if (alignment == huge_page)
    static_cast<void>(::madvise(block, size, MADV_HUGEPAGE));  // only advice
  return {static_cast<std::byte*>(block), [](std::byte* freed) { std::free(freed); }};
}

namespace {

class CpuStaging final : public Staging {
 public:
  explicit CpuStaging(std::size_t bytes) : block_(allocate_block(bytes)), bytes_(bytes) {}

  std::span<std::byte> host() override { return {block_.get(), bytes_}; }

  void upload(std::span<const Piece> pieces) override {
    for (const Piece& piece : pieces)
      std::memcpy(piece.on_device, block_.get() + piece.offset, piece.bytes);
  }

  void download(const Piece& piece) override {
    std::memcpy(block_.get() + piece.offset, piece.on_device, piece.bytes);
  }

  void wait() override {}

 private:
  Allocation block_;
  std::size_t bytes_;
};

class CpuProgram final : public Program {
 public:
  CpuProgram(std::vector<Kernel> kernels, const Memory& memory, Threads& threads, Mesh& ranks)
      : kernels_(std::move(kernels)),
        seconds_(kernels_.size()),
        memory_(memory),
        threads_(threads),
        ranks_(ranks) {}

  void run() override {
    Stopwatch watch;
    threads_.run([&] {
      for (std::size_t i = 0; i < kernels_.size(); ++i) {
        kernels_[i].run(memory_);
        ranks_.progress();  // MPI moves data only while it is being called
        seconds_[i] = watch.lap();
      }
    });
  }

  std::vector<double> profile() override {
    run();
    return seconds_;
  }

 private:
  std::vector<Kernel> kernels_;
  std::vector<double> seconds_;
  const Memory& memory_;
  Threads& threads_;
  Mesh& ranks_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(const CpuOptions& options, Mesh& ranks)
      : options_(options), peers_{ranks}, threads_(options.threads, Threads::Denormals::flushed) {}

  [[nodiscard]] DeviceTraits traits() const override {
    constexpr std::array vector_names{"baseline vectors", "AVX2", "AVX-512"};
    return {.description = concat("cpu (", vector_names[static_cast<int>(widest_vectors())], ", ",
                                  counted(options_.threads, "thread"), " a rank)"),
            .fast_bf16 = has_bf16_instructions(),
            // One sample at a time is as fast as many, and takes a fraction of the memory.
            .largest_micro_batch = 1,
            .bucket_bytes = std::size_t{4} << 20U,
            .nominal_flops = options_.threads * (has_bf16_instructions() ? 200e9 : 170e9)};
  }

  [[nodiscard]] std::size_t free_memory() const override {
    return std::min(available_memory() / options_.node_ranks, available_addresses());
  }

  Allocation allocate(std::size_t bytes) override { return allocate_block(bytes); }

  std::unique_ptr<Staging> make_staging(std::size_t bytes) override {
    return std::make_unique<CpuStaging>(bytes);
  }

  void clear(std::byte* on_device, std::size_t bytes) override {
    std::fill_n(on_device, bytes, std::byte{});
  }

  void upload(std::byte* on_device, std::span<const std::byte> from) override {
    std::ranges::copy(from, on_device);
  }

  void download(std::span<std::byte> to, const std::byte* on_device) override {
    std::copy_n(on_device, to.size(), to.data());
  }

  std::size_t workspace_bytes(const Op& op) override { return kernel_for(op).workspace_bytes; }
  std::size_t kept_bytes(const Op& op) override { return kernel_for(op).kept_bytes; }

  std::unique_ptr<Program> compile(const Ops& ops, const Memory& memory) override {
    std::vector<Kernel> kernels;
    for (const Op& op : ops) kernels.push_back(kernel_for(op));
    return std::make_unique<CpuProgram>(std::move(kernels), memory, threads_, peers_.mesh);
  }

  double exposed_reduce_seconds() override { return peers_.waited_seconds; }

 private:
  /// Among the threads, since a kernel's scratch depends on their number.
  Kernel kernel_for(const Op& op) {
    Kernel kernel;
    const auto make = [&](const auto& known) {
      if constexpr (requires { make_kernel(known, peers_); }) {
        kernel = make_kernel(known, peers_);
      } else {
        kernel = make_kernel(known);
      }
    };
    threads_.run([&] { std::visit(make, op); });
    return kernel;
  }

  CpuOptions options_;
  Peers peers_;
  Threads threads_;
};

}  // namespace
}  // namespace voxtrain::cpu

std::unique_ptr<voxtrain::Device> voxtrain::make_cpu_device(const CpuOptions& options,
                                                            Mesh& ranks) {
  return std::make_unique<cpu::CpuDevice>(options, ranks);
}
