// A network's nodes, each as ONNX's.
#pragma once

#include <onnx/onnx_pb.h>

#include <set>
#include <variant>

#include "voxtrain/model/model.hpp"

namespace voxtrain {

/// Appends to a graph. Each call returns the name of what it has added.
class OnnxWriter {
 public:
  struct Attribute {
    const char* name;
    std::variant<int, float, const char*, std::vector<int>> value;
  };

  explicit OnnxWriter(onnx::GraphProto& graph) : graph_(graph) {}

  std::string add(const std::string& operation, const std::vector<std::string>& inputs,
                  const std::vector<Attribute>& attributes = {});
  /// Once for each name.
  std::string parameter(const std::string& name, const h5::Dims& dims,
                        const std::vector<float>& values);
  std::string constant(const std::vector<float>& values);
  std::string integers(const std::vector<std::int64_t>& values);
  std::string number(float value) { return constant({value}); }

 private:
  template <class Value>
  std::string initialiser(const std::string& name, const h5::Dims& dims,
                          const std::vector<Value>& values);

  onnx::GraphProto& graph_;
  std::set<std::string> parameters_;
};

/// From `image` to the model's finest logits. `prefix` goes before its parameters' names.
std::string add_onnx_nodes(OnnxWriter& writer, const Model& model, const std::string& prefix);

}  // namespace voxtrain
