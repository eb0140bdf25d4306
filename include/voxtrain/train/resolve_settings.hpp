#pragma once

#include <variant>

#include "voxtrain/net/budget.hpp"
#include "voxtrain/run/settings.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// What the user asked for; what is empty is planned, or kept from the run that is being resumed.
struct Choices {
  std::optional<std::string> recipe;
  std::optional<Length> length;
  std::optional<int> batch_size;
  std::optional<double> learning_rate;
  std::optional<int> fold;
  std::optional<std::uint64_t> seed;
  std::optional<AxisSet> mirror_axes;
  std::optional<Spacing> spacing;
  NetworkOverrides network;
  std::optional<std::string> loss;
  std::optional<std::string> augmentation;
  std::optional<std::int64_t> plan_memory;
  std::optional<std::vector<std::string>> frozen;
  std::optional<std::map<std::string, double>> label_weights;
  PostChoices post;
};

/// What a new run is planned for.
struct Hardware {
  int ranks = 1;
  bool are_gpus = false;
  double flops = 0;  ///< nominal, of all ranks
  std::optional<int> split;
};

/// What a run starts from.
struct FromScratch {
  std::vector<Structure> structures;  ///< if `fits_to_budget`
};
struct FromModel {
  NetworkPlan network;
  Path file;
  std::optional<Spacing> spacing;  ///< that it was trained at; 0 along an axis that may have any
  std::vector<ChannelPlan> channels;
};
struct FromCheckpoint {
  Settings settings;
  double steps_per_second = 0;  ///< so far
};
using Origin = std::variant<FromScratch, FromModel, FromCheckpoint>;

/// Whether a run from scratch has its spacing and network chosen for its length.
bool fits_to_budget(const Choices& choices, const StoreIndex& store);

/// The one place where settings are decided. A choice stands. What was not chosen is kept from a
/// checkpoint, or else planned: the recipe's batch grows with the ranks as far as that pays, and
/// the fold is the first that holds out any case.
Settings resolve_settings(const Choices& choices, const StoreIndex& store, const Hardware& hardware,
                          const Origin& origin = {});

}  // namespace voxtrain
