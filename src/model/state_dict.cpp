// PyTorch's format without a zip archive: five pickles, and then each tensor's length and values.
#include "onnx_graph.hpp"

#include <cstdint>

namespace voxtrain {
namespace {

// The letters are the opcodes of Python's `pickletools`.
std::string pickle(const std::string& object) { return "\x80\x02" + object + '.'; }
std::string pickled_tuple(const std::string& items) { return '(' + items + 't'; }
std::string pickled_number(std::int64_t value) {
  return "\x8a\x08" + std::string(reinterpret_cast<const char*>(&value), sizeof value);
}
std::string pickled_text(const std::string& text) {
  const auto size = static_cast<std::uint32_t>(text.size());
  return 'X' + std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;
}

std::int64_t elements_of(const onnx::TensorProto& constant) {
  return std::ssize(constant.raw_data()) /
         (constant.data_type() == onnx::TensorProto::FLOAT ? 4 : 8);
}

std::string pickled_tensor(const onnx::TensorProto& constant) {
  std::string sides;
  std::string strides;
  for (std::int64_t stride = elements_of(constant); const std::int64_t side : constant.dims()) {
    stride /= side;
    sides += pickled_number(side);
    strides += pickled_number(stride);
  }
  const std::string storage =
      pickled_tuple(pickled_text("storage") +
                    (constant.data_type() == onnx::TensorProto::FLOAT ? "ctorch\nFloatStorage\n"
                                                                      : "ctorch\nLongStorage\n") +
                    pickled_text(constant.name()) + pickled_text("cpu") +
                    pickled_number(elements_of(constant)) + 'N');
  const std::string no_gradient_or_hooks = '\x89' + std::string("ccollections\nOrderedDict\n)R");
  return "ctorch._utils\n_rebuild_tensor_v2\n" +
         pickled_tuple(storage + 'Q' + pickled_number(0) + pickled_tuple(sides) +
                       pickled_tuple(strides) + no_gradient_or_hooks) +
         'R';
}

}  // namespace

std::string state_dict_bytes(const onnx::GraphProto& graph) {
  std::string entries;
  std::string names;
  for (const onnx::TensorProto& constant : graph.initializer()) {
    entries += pickled_text(constant.name()) + pickled_tensor(constant);
    names += pickled_text(constant.name());
  }
  const std::string magic_number = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  constexpr int format_version = 1001;
  std::string bytes = pickle(magic_number) + pickle(pickled_number(format_version)) +
                      pickle('}' + pickled_text("little_endian") + "\x88s") +
                      pickle("}(" + entries + 'u') + pickle("](" + names + 'e');
  for (const onnx::TensorProto& constant : graph.initializer()) {
    const std::int64_t count = elements_of(constant);
    bytes.append(reinterpret_cast<const char*>(&count), sizeof count).append(constant.raw_data());
  }
  return bytes;
}

}  // namespace voxtrain
