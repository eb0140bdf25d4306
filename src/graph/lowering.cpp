// From a list of nodes to operations, of which some do the work of several nodes.
#include <algorithm>
#include <utility>

#include "voxtrain/base/error.hpp"
#include "voxtrain/graph/layers.hpp"

namespace voxtrain {
namespace {

class Lowering {
 public:
  Lowering(Layers& layers, const Network& network, const Tensor& image, std::size_t outputs)
      : layers_(layers), nodes_(network.nodes), readers_(nodes_.size()), values_(nodes_.size()) {
    values_.front() = image;
    for (const int output : std::span(network.outputs).first(outputs))
      readers_[output].push_back(the_loss);
    for (auto i = static_cast<int>(nodes_.size()); i-- > 0;) {
      if (readers_[i].empty()) continue;
      for (const int input : nodes_[i].inputs) readers_[input].push_back(i);
    }
  }

  std::vector<Tensor> run() && {
    for (int i = 1; i < std::ssize(nodes_); ++i) {
      if (readers_[i].empty() || values_[i].exists() || stays_apart(i)) continue;
      try {
        add(i);
      } catch (const Error& error) {
        fail("node \"", nodes_[i].name, "\": ", error.what());
      }
    }
    return std::move(values_);
  }

 private:
  static constexpr int the_loss = 0;  // which is the image's place, and that reads nothing

  void add(int i) {
    const Node& node = nodes_[i];
    if (node.has_filter()) return add_filter(i);
    if (node.is_norm()) return add_norm(i);
    std::vector<Tensor> inputs;
    for (const int input : node.inputs) inputs.push_back(values_[input]);
    values_[i] = layers_.add(node, inputs);
  }

  /// A concatenation of two that only ordinary convolutions read. They read both where they lie.
  [[nodiscard]] bool stays_apart(int i) const {
    const std::vector<int>& inputs = nodes_[i].inputs;
    return nodes_[i].kind == Node::Kind::concat && inputs.size() == 2 &&
           values_[inputs[0]].extent == values_[inputs[1]].extent &&
           std::ranges::all_of(readers_[i], [&](int reader) {
             const Node& node = nodes_[reader];
             return node.kind == Node::Kind::conv && node.groups == 1 &&
                    voxels(node.stride) * voxels(node.dilation) == 1;
           });
  }

  void add_filter(int i) {
    const int source = nodes_[i].inputs.front();
    const bool is_outermost = source == 0 || std::ranges::count(readers_[i], the_loss) > 0;
    const auto role = is_outermost ? Parameter::Role::other_filter : Parameter::Role::hidden_filter;
    const std::vector<int>& halves = nodes_[source].inputs;
    values_[i] = values_[source].exists()
                     ? layers_.convolve(nodes_[i], values_[source], {}, role)
                     : layers_.convolve(nodes_[i], values_[halves[0]], values_[halves[1]], role);
  }

  /// The image stands for none.
  [[nodiscard]] int only_reader(int i) const {
    return readers_[i].size() == 1 ? readers_[i].front() : 0;
  }

  [[nodiscard]] std::optional<float> leak_of(int i) const {
    if (nodes_[i].kind == Node::Kind::relu) return 0;
    const bool is_leaky = nodes_[i].kind == Node::Kind::leaky_relu && nodes_[i].slope >= 0;
    return is_leaky ? std::optional(nodes_[i].slope) : std::nullopt;
  }

  /// With the sum and the ReLU that may follow it.
  void add_norm(int i) {
    const Tensor& input = values_[nodes_[i].inputs.front()];
    std::vector done{i};
    Tensor residual;
    int next = only_reader(i);
    if (const std::vector<int>& terms = nodes_[next].inputs;
        nodes_[next].kind == Node::Kind::add && terms.size() == 2) {
      const Tensor& other = values_[terms[terms[0] == i ? 1 : 0]];
      if (other.exists() && other.extent == input.extent && other.channels == input.channels) {
        residual = other;
        done.push_back(std::exchange(next, only_reader(next)));
      }
    }
    const std::optional<float> leak = leak_of(next);
    if (leak) done.push_back(next);
    const Tensor output = layers_.normalise(nodes_[i], input, leak.value_or(1), residual);
    for (const int each : done) values_[each] = output;
  }

  Layers& layers_;
  const std::vector<Node>& nodes_;
  std::vector<std::vector<int>> readers_;
  std::vector<Tensor> values_;
};

}  // namespace

std::vector<Tensor> add_network(Layers& layers, const Network& network, const Tensor& image,
                                std::size_t outputs) {
  return Lowering(layers, network, image, outputs).run();
}

}  // namespace voxtrain
