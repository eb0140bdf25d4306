#include "voxtrain/graph/graph.hpp"

#include <limits>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

Tensor Graph::like(Tensor form, Lifetime lifetime) {
  form.buffer = static_cast<int>(buffers_.size());
  form.offset = 0;
  buffers_.push_back({form.bytes(), lifetime});
  return form;
}

Tensor Graph::activation(int batch, const Extent& extent, int channels) {
  require(channels <= max_channels, "a layer has ", channels, " channels, and the limit is ",
          max_channels, "; choose a narrower network");
  return like({.type = format_.type,
               .batch = batch,
               .extent = extent,
               .channels = channels,
               .pitch = round_up(channels, format_.channel_multiple)});
}

Tensor Graph::planes(DType type, int batch, const Extent& extent, Lifetime lifetime) {
  return like({.type = type, .batch = batch, .extent = extent}, lifetime);
}

Tensor Graph::array(DType type, int count, Lifetime lifetime) {
  return like({.type = type, .channels = count, .pitch = count}, lifetime);
}

void Graph::grow(Tensor& array, std::int64_t count) {
  require(array.elements() + count <= std::numeric_limits<int>::max(),
          "the network has over two billion parameters; choose a narrower one");
  array = array.slice(0, array.channels + static_cast<int>(count));
  buffers_.at(array.buffer).bytes = array.offset + array.bytes();
}

ProgramId Graph::add_program(Ops ops) {
  programs_.push_back(std::move(ops));
  return programs_.size() - 1;
}

}  // namespace voxtrain
