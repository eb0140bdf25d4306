#pragma once

#include <cstdint>
#include <vector>

#include "voxtrain/graph/ops.hpp"

namespace voxtrain {

/// How a device wants activations stored.
struct ActivationFormat {
  DType type = DType::f32;
  int channel_multiple = 1;
};

enum class Lifetime : std::uint8_t {
  transient,   ///< from its first use in a program to its last; its memory is then reused
  persistent,  ///< starts as zeros and keeps its value; the host may read and write it
};

struct Buffer {
  std::size_t bytes = 0;
  Lifetime lifetime = Lifetime::transient;
};

using ProgramId = std::size_t;

/// Buffers, and the programs that share them. It is only data: a device gives it memory and runs
/// it.
class Graph {
 public:
  explicit Graph(ActivationFormat format) : format_(format) {}

  /// A new buffer with the type and shape of `form`.
  Tensor like(Tensor form, Lifetime lifetime = Lifetime::transient);
  Tensor activation(int batch, const Extent& extent, int channels);
  /// One unpadded channel.
  Tensor planes(DType type, int batch, const Extent& extent, Lifetime lifetime);
  Tensor array(DType type, int count, Lifetime lifetime);

  template <class Record>
  Tensor records(int count) {
    return array(DType::record, count * static_cast<int>(sizeof(Record)), Lifetime::persistent);
  }

  /// Makes an activation persistent, so that the host can reach it.
  void keep(const Tensor& tensor) { buffers_.at(tensor.buffer).lifetime = Lifetime::persistent; }

  /// Makes the buffer that `tensor` fills as large as that now is.
  void resize(const Tensor& tensor) { buffers_.at(tensor.buffer).bytes = tensor.bytes(); }

  /// Lengthens a flat array, which must end its buffer.
  void grow(Tensor& array, std::int64_t count);

  ProgramId add_program(Ops ops);

  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
  [[nodiscard]] const std::vector<Ops>& programs() const { return programs_; }

 private:
  ActivationFormat format_;
  std::vector<Buffer> buffers_;
  std::vector<Ops> programs_;
};

}  // namespace voxtrain
