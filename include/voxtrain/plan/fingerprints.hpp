// What `pack` measured of each case, and what a model keeps of that.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "voxtrain/h5/file.hpp"

namespace voxtrain {

/// Where each measure lies in a case's row. Those of the scan come first, then those of its labels.
struct Measures {
  /// Of the voxels above the least: the 1st percentile, the way from there to the 99th, and how far
  /// along it the median lies.
  enum OfChannel : std::uint8_t { low, width, balance, per_channel };
  /// Millilitres; millimetres from the middle of all labels; and its mean in the first channel, in
  /// widths above the low. NaN where a case lacks the label.
  enum OfLabel : std::uint8_t { volume, z, y, x, brightness, per_label };

  static std::size_t spacing(int axis) { return axis; }
  static std::size_t size(int axis) { return 3 + axis; }
  static std::size_t channel(std::size_t index) { return 6 + index * per_channel; }
  [[nodiscard]] std::size_t of_scan() const { return channel(channels); }
  [[nodiscard]] std::size_t ignored_share() const { return of_scan(); }
  [[nodiscard]] std::size_t label(std::size_t index) const {
    return ignored_share() + 1 + index * per_label;
  }
  [[nodiscard]] std::size_t count() const { return label(labels); }

  std::size_t channels = 0;
  std::size_t labels = 0;
};

/// The quartiles of one measure over the cases that have it.
struct Quartiles {
  float low;
  float median;
  float high;
};

constexpr std::uint8_t many_pieces = 255;

/// Empty in a store from before they were taken.
struct Fingerprints {
  [[nodiscard]] std::span<const float> of(std::size_t row) const {
    return std::span(measures).subspan(row * layout.count(), layout.count());
  }
  /// Of the first `count` measures.
  [[nodiscard]] std::vector<Quartiles> norms(std::size_t count) const;

  Measures layout;
  std::vector<std::uint64_t> hashes;  ///< of each case's voxels
  std::vector<float> measures;        ///< [case][measure]
  /// [case][label]: how many connected pieces it has, up to `many_pieces`, which also stands for
  /// unknown.
  std::vector<std::uint8_t> pieces;
};

/// The cases that some weights were trained on, through every change of store and every parent.
struct Lineage {
  static Lineage unknown() { return {.stores = {"unknown"}, .has_gaps = true}; }

  void add(const Lineage& more);
  [[nodiscard]] bool has(std::uint64_t key) const;

  void write_to(h5::File& file) const;
  static std::optional<Lineage> read_from(const h5::File& file);

  std::vector<std::uint64_t> cases;  ///< sorted; see `StoreIndex::keys_of`
  /// The identities of the stores that they came from.
  std::vector<std::string> stores;
  /// Whether some could not be recognised in another store, for want of fingerprints.
  bool has_gaps = false;
  std::vector<std::string> group_keys;  ///< under which their groups are among the `cases`
};

template <>
h5::Id h5::type_of<Quartiles>();

}  // namespace voxtrain
