#include "voxtrain/store/case_source.hpp"

#include <algorithm>

namespace voxtrain {
namespace {

/// For each of a half's bit patterns.
std::vector<Half> table_between(const ChannelPlan& stored, const ChannelPlan& seen) {
  std::vector<Half> table(1U << 16U);
  for (std::size_t bits = 0; bits < table.size(); ++bits) {
    const double value =
        widen(Half{static_cast<std::uint16_t>(bits)}) * stored.deviation + stored.mean;
    table[bits] = narrow<Half>(
        static_cast<float>((std::clamp(value, seen.low, seen.high) - seen.mean) / seen.deviation));
  }
  return table;
}

class WindowedCases final : public CaseSource {
 public:
  WindowedCases(std::unique_ptr<CaseSource> source, std::vector<std::vector<Half>> tables)
      : source_(std::move(source)), tables_(std::move(tables)) {}

  void read(const Crop& crop, Half* image, Label* mask) const override {
    source_->read(crop, image, mask);
    const std::size_t count = voxels(crop.box.extent);
    for (std::size_t channel = 0; image != nullptr && channel < tables_.size(); ++channel) {
      if (tables_[channel].empty()) continue;
      for (Half& value : std::span(image + channel * count, count))
        value = tables_[channel][value.bits];
    }
  }

  [[nodiscard]] std::vector<ForegroundRow> foreground(std::size_t index) const override {
    return source_->foreground(index);
  }
  [[nodiscard]] Volume<Label> original_mask(std::size_t index) const override {
    return source_->original_mask(index);
  }
  [[nodiscard]] Traffic traffic() const override { return source_->traffic(); }

 private:
  std::unique_ptr<CaseSource> source_;
  std::vector<std::vector<Half>> tables_;  ///< empty for a channel that stays
};

}  // namespace

std::vector<ChannelPlan> channels_as_near_as(const std::vector<ChannelPlan>& wanted,
                                             const std::vector<ChannelPlan>& stored) {
  std::vector<ChannelPlan> seen = stored;
  for (std::size_t i = 0; wanted.size() == stored.size() && i < seen.size(); ++i) {
    if (wanted[i].normalisation != Normalisation::clipped ||
        stored[i].normalisation != Normalisation::clipped ||
        plain_name(wanted[i].name) != plain_name(stored[i].name))
      continue;
    seen[i] = wanted[i];
    seen[i].name = stored[i].name;
  }
  return seen;
}

std::unique_ptr<CaseSource> with_windows(std::unique_ptr<CaseSource> source,
                                         const std::vector<ChannelPlan>& stored,
                                         const std::vector<ChannelPlan>& seen) {
  if (seen == stored) return source;
  std::vector<std::vector<Half>> tables(stored.size());
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (seen[i] != stored[i]) tables[i] = table_between(stored[i], seen[i]);
  }
  return std::make_unique<WindowedCases>(std::move(source), std::move(tables));
}

}  // namespace voxtrain
