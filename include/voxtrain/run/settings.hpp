#pragma once

#include <optional>
#include <variant>

#include "voxtrain/net/budget.hpp"
#include "voxtrain/run/recipe.hpp"

namespace voxtrain {

constexpr int all_folds = -1;

/// How long the schedule is: one of the two is zero.
struct Length {
  std::int64_t steps = 0;
  double seconds = 0;

  /// How much of it is done, from 0 to 1.
  [[nodiscard]] double fraction(std::int64_t steps_done, double seconds_done) const;
};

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
};

/// Everything that decides what a run computes. It is resolved once and kept in the checkpoint, so
/// neither a different rank count nor a later release's defaults can change a run under way.
struct Settings {
  std::string store_identity;
  NetworkPlan network;
  Recipe recipe;
  Length length;
  int batch_size = 1;
  double learning_rate = 0;
  int fold = 0;
  std::uint64_t seed = 0;
  std::string init_from;           ///< only for the record
  std::optional<Spacing> spacing;  ///< if it is coarser than the store's
  std::string reason;  ///< for the spacing and the network, if they were fitted to the run
  std::int64_t plan_memory = 0;  ///< that the network was planned for, if any
  /// As the weights see them: a parent's or an earlier store's, where the store's can be shown so.
  std::vector<ChannelPlan> channels;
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

/// Each option, and its value in words.
std::vector<std::pair<std::string, std::string>> named_values(const Settings& settings);

/// Each as "--steps: 200, was 100".
std::vector<std::string> differences(const Settings& now, const Settings& before);

std::string to_json_text(const Settings& settings);
Settings parse_settings(const std::string& text, const std::string& source);

}  // namespace voxtrain
