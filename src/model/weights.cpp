#include "voxtrain/model/weights.hpp"
#include <algorithm>

namespace voxtrain {
namespace {

h5::Dims torch_dims(const Parameter& parameter) {
  const Tensor& form = parameter.values;
  const std::vector<int> dims =
      parameter.is_filter()
          ? std::vector{form.batch, form.channels, form.extent[0], form.extent[1], form.extent[2]}
          : std::vector{form.channels};
  return {dims.begin(), dims.end()};
}

/// A 2-D or a linear layer's weights lack the axes along which they have one tap.
bool fits(const h5::Dims& given, const h5::Dims& wanted) {
  if (given.size() == wanted.size() || given.size() < 2 || wanted.size() < given.size())
    return given == wanted;
  const auto without_single_taps = [](h5::Dims dims) {
    dims.erase(std::remove(dims.begin() + 2, dims.end(), 1), dims.end());
    return dims;
  };
  return without_single_taps(given) == without_single_taps(wanted);
}

/// Calls `visit(place in the flat array, place in PyTorch's order)` for each value.
template <class Visit>
void for_each_value(const Parameter& parameter, const Visit& visit) {
  const Tensor& form = parameter.values;
  const std::int64_t taps = form.voxels();
  std::int64_t flat = parameter.first();
  for (std::int64_t filter = 0; filter < form.batch; ++filter) {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      for (int channel = 0; channel < form.channels; ++channel)
        visit(flat++, (filter * form.channels + channel) * taps + tap);
    }
  }
}

}  // namespace

Weights to_weights(const Parameters& parameters, const std::vector<float>& flat) {
  Weights weights;
  for (const Parameter& parameter : parameters.list()) {
    NamedTensor& tensor = weights[parameter.name];
    tensor = {torch_dims(parameter), std::vector<float>(parameter.values.elements())};
    for_each_value(parameter, [&](std::int64_t ours, std::int64_t theirs) {
      tensor.values[theirs] = flat[ours];
    });
  }
  return weights;
}

std::vector<std::string> take_weights(const Weights& weights, const Parameters& parameters,
                                      std::vector<float>& flat) {
  std::vector<std::string> unmatched;
  for (const Parameter& parameter : parameters.list()) {
    const auto found = weights.find(parameter.name);
    if (found == weights.end() || !fits(found->second.dims, torch_dims(parameter))) {
      unmatched.push_back(parameter.name);
      continue;
    }
    for_each_value(parameter, [&](std::int64_t ours, std::int64_t theirs) {
      flat[ours] = found->second.values[theirs];
    });
  }
  return unmatched;
}

void write_weights(h5::File& file, const std::string& group, const Weights& weights) {
  for (const auto& [name, tensor] : weights)
    file.write(concat(group, '/', name), tensor.values, {.dims = tensor.dims});
}

Weights read_weights(const h5::File& file, const std::string& group) {
  Weights weights;
  for (const std::string& name : file.members(group)) {
    const std::string dataset = concat(group, '/', name);
    weights[name] = {file.dims(dataset), file.read<float>(dataset)};
  }
  return weights;
}

}  // namespace voxtrain
