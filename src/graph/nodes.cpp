#include "voxtrain/graph/nodes.hpp"

#include <algorithm>
#include <numeric>

namespace voxtrain {

Extent Network::size_multiple() const {
  constexpr int beyond_any_patch = 1 << 14;
  Extent multiple{1, 1, 1};
  std::vector<Extent> coarseness;
  for (const Node& node : nodes) {
    Extent own{1, 1, 1};
    for (int axis = 0; axis < 3; ++axis) {
      for (const int input : node.inputs) own[axis] = std::max(own[axis], coarseness[input][axis]);
      const bool refines =
          node.kind == Node::Kind::upsample || node.kind == Node::Kind::conv_transpose;
      own[axis] =
          std::clamp(refines ? own[axis] / node.stride[axis] : own[axis] * node.stride[axis], 1,
                     beyond_any_patch);
      multiple[axis] = std::min(std::lcm(multiple[axis], own[axis]), beyond_any_patch);
    }
    coarseness.push_back(own);
  }
  return multiple;
}

std::vector<int> Network::heads() const {
  using enum Node::Kind;
  std::vector<int> found = outputs;
  for (int& place : found) {
    while (std::ranges::count(std::array{upsample, global_mean_pool, global_max_pool, dropout},
                              nodes[place].kind) > 0)
      place = nodes[place].inputs.front();
    if (!nodes[place].has_filter()) place = 0;
  }
  return found;
}

Network Network::turned(int axis, bool back) const {
  Network network = *this;
  for (Node& node : network.nodes) {
    for (Extent* sides : {&node.kernel, &node.stride, &node.padding, &node.after, &node.dilation})
      *sides = voxtrain::turned(*sides, axis, back);
  }
  if (patch) network.patch = voxtrain::turned(*patch, axis, back);
  return network;
}

Extent turned(Extent sides, int axis, bool back) {
  std::rotate(sides.begin(), sides.begin() + (back ? axis : 1), sides.begin() + axis + 1);
  return sides;
}

}  // namespace voxtrain
