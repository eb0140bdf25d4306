// How the parts of a sample combine what each has found, shared by every device's kernels.
#pragma once

#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/patch_maths.hpp"

namespace voxtrain {

/// A `Merge` in its memory. Every part goes through the table in one order, so all get the same
/// bits.
class Merger {
 public:
  Merger(const Merge& op, const float* table, float* result)
      : table_(table),
        result_(result),
        floats_(op.result.elements()),
        parts_(static_cast<int>(op.table.elements() / floats_)),
        rule_(op.rule),
        shares_(op.shares) {}

  [[nodiscard]] VOXTRAIN_PORTABLE std::int64_t items() const {
    if (rule_ == Merge::Rule::statistics) return floats_ / 4;
    return rule_ == Merge::Rule::moments ? floats_ / 2 : floats_;
  }

  VOXTRAIN_PORTABLE void merge(std::int64_t item) const {
    if (rule_ == Merge::Rule::moments) return merge_moments(2 * item);
    if (rule_ == Merge::Rule::statistics) return merge_statistics(4 * item);
    result_[item] = static_cast<float>(total(item));
  }

 private:
  [[nodiscard]] VOXTRAIN_PORTABLE double at(int part, std::int64_t index) const {
    return table_[part * floats_ + index];
  }

  [[nodiscard]] VOXTRAIN_PORTABLE double total(std::int64_t index) const {
    double sum = 0;
    for (int part = 0; part < parts_; ++part)
      sum += at(part, index) * (rule_ == Merge::Rule::sum ? 1 : shares_[part]);
    return sum;
  }

  /// Within the parts and between their means, which cancels nothing. A part's mean is at `index`.
  template <class DeviationOf>
  [[nodiscard]] VOXTRAIN_PORTABLE double deviation(std::int64_t index,
                                                   const DeviationOf& deviation_of) const {
    const double mean = total(index);
    double variance = 0;
    for (int part = 0; part < parts_; ++part) {
      const double apart = at(part, index) - mean;
      variance += shares_[part] * (deviation_of(part) * deviation_of(part) + apart * apart);
    }
    return std::sqrt(variance);
  }

  /// The norm's epsilon is in each part's variance, and so once in the whole's.
  VOXTRAIN_PORTABLE void merge_moments(std::int64_t first) const {
    result_[first] = static_cast<float>(total(first));
    result_[first + 1] =
        static_cast<float>(1 / deviation(first, [&](int part) { return 1 / at(part, first + 1); }));
  }

  VOXTRAIN_PORTABLE void merge_statistics(std::int64_t first) const {
    double low = at(0, first);
    double high = at(0, first + 1);
    for (int part = 1; part < parts_; ++part) {
      low = at(part, first) < low ? at(part, first) : low;
      high = at(part, first + 1) > high ? at(part, first + 1) : high;
    }
    result_[first] = static_cast<float>(low);
    result_[first + 1] = static_cast<float>(high);
    result_[first + 2] = static_cast<float>(total(first + 2));
    result_[first + 3] =
        static_cast<float>(deviation(first + 2, [&](int part) { return at(part, first + 3); }));
  }

  const float* table_;
  float* result_;
  std::int64_t floats_;
  int parts_;
  Merge::Rule rule_;
  std::array<float, most_parts> shares_;
};

}  // namespace voxtrain
