#pragma once

#include <optional>

#include "voxtrain/plan/data_plan.hpp"
#include "voxtrain/plan/post_processing.hpp"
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
  std::vector<std::string> frozen;              ///< patterns of the parameters that do not learn
  std::map<std::string, double> label_weights;  ///< by name, where they are not 1
  PostProcessing post;
  bool has_given_weights = false;  ///< whether a network file brought those that it began with
  bool draws_snapshots = true;     ///< until any invocation says otherwise
};

std::string show_strength(const Recipe& recipe);
std::string show_mirroring(const Recipe& recipe);

/// Each option, and its value in words.
std::vector<std::pair<std::string, std::string>> named_values(const Settings& settings);

/// Each as "--steps: 200, was 100".
std::vector<std::string> differences(const Settings& now, const Settings& before);

std::string to_json_text(const Settings& settings);
Settings parse_settings(const std::string& text, const std::string& source);

}  // namespace voxtrain
