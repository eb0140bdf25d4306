// What `pack` decides about a dataset. A store holds it, and so does every model trained on it.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "voxtrain/net/plan.hpp"
#include "voxtrain/plan/channel_plan.hpp"
#include "voxtrain/plan/labelling.hpp"
#include "voxtrain/plan/post_processing.hpp"

namespace voxtrain {

/// A network learns a number as so many deviations from its mean.
struct Scale {
  double mean = 0;
  double deviation = 1;
};

/// A manifest's own headers, by the names of the columns that they stand for.
using ColumnTitles = std::map<std::string, std::string>;

/// What the user said of how the files were to be read. Later files are read in the same way.
struct SourcePlan {
  std::optional<Spacing> spacing;  ///< of arrays and pictures that have none
  std::string axes;
  std::string series;  ///< a part of its description; a number or a UID is not kept
  bool resamples = false;
  bool trusts_indices = false;
  bool lacks_geometry = false;  ///< every case did, so one that does is like them
  /// Of pictures: "px" if none had a spacing, and "mm" if they had. Empty where that is not known.
  std::string units;
  ColumnTitles columns;
  bool joins_datasets = false;  ///< whose masks' values therefore need not be the plan's
  bool operator==(const SourcePlan&) const = default;
};

/// A label that was one piece in every training mask. A prediction drops its specks: the pieces
/// that have under half the volume of its largest, and under `millilitres`.
struct SpeckRule {
  int value = 0;
  double millilitres = HUGE_VAL;
};

std::vector<int> values_of(const std::vector<SpeckRule>& rules);

struct DataPlan : Labelling {
  Spacing spacing{1, 1, 1};
  std::vector<ChannelPlan> channels;
  Extent median_extent{};
  NetworkPlan network;
  int batch_size = 2;
  /// The axes along which a flip does not swap two labels' places.
  AxisSet mirror_axes{};
  /// Whether some case's channels lay on different grids, as those of new scans then may.
  bool resamples_channels = false;
  std::vector<SpeckRule> specks;  ///< in a model
  PostProcessing post;            ///< likewise
  /// In a model that is coarser than its store, the store's spacing. A scan is resampled to this
  /// one, and then averaged to `spacing`, as the training cases were.
  std::optional<Spacing> averaged_from;
  /// Whether the cases are 2-D, with no orientation in a patient.
  bool are_pictures = false;
  /// In a 2-D model from nnU-Net: a scan is resampled only within its slices.
  bool keeps_slices = false;
  std::vector<Scale> scales;  ///< by label, if those are numbers
  /// In a model of findings, the probability from which each counts as found.
  std::vector<float> thresholds;
  /// In a classifier, what its head's bias has had added, to undo the sampling of rare answers.
  std::vector<float> prior_shifts;
  SourcePlan source;

  [[nodiscard]] Spacing stored_spacing() const { return averaged_from.value_or(spacing); }
  [[nodiscard]] bool is_in_pixels() const { return source.units == "px"; }
  /// Earlier releases did not say, and took a pixel for a millimetre.
  [[nodiscard]] bool may_be_in_pixels() const {
    return is_in_pixels() || (are_pictures && source.units.empty() && !source.spacing &&
                              std::ranges::min(stored_spacing()) >= 1);
  }
  [[nodiscard]] Scale scale_of(std::size_t label) const {
    return scales.empty() ? Scale() : scales[label];
  }
  /// Of a model: the first whose readers would not misread it.
  [[nodiscard]] std::int64_t format_version() const;
  [[nodiscard]] DataShape shape() const {
    return {spacing, median_extent, network.input_channels, network.classes};
  }
  /// A store's plan at a spacing that is no finer.
  [[nodiscard]] DataPlan at(const Spacing& coarser) const;
};

std::string to_json_text(const DataPlan& plan);

/// `source` names the file in an error.
DataPlan parse_data_plan(const std::string& text, const std::string& source);

/// A restoration's outputs are its channels.
std::vector<LabelPlan> labels_for_channels(std::size_t count);

/// "si,ap,lr" or "none"
std::string show_axes(const AxisSet& axes);
constexpr std::array<const char*, 3> axis_names{"si", "ap", "lr"};

/// A few lines for a person.
std::string describe(const DataPlan& plan);

}  // namespace voxtrain
