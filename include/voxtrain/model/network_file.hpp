// A network outside any run: NET.json, and the file of weights that it may name.
#pragma once

#include "voxtrain/model/model.hpp"

namespace voxtrain {

struct NetworkFile {
  Network network;
  Weights weights;
  Lineage lineage;
  std::vector<float> prior_shifts;  ///< that a classifier's head has had added since its training

  [[nodiscard]] Weights weights_as_trained(const NetworkPlan& plan) const;
};

/// A batch norm that comes without statistics becomes a norm of each sample, and a note says so.
NetworkFile read_network(const Path& path);

/// The bytes of NET.json and of its weights, by their paths.
std::map<Path, std::string> network_files(const Model& model, const Path& path);

}  // namespace voxtrain
