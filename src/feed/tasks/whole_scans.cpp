#include <bit>
#include <cstring>

#include <cmath>
#include <map>

#include "../feed_task.hpp"
#include "voxtrain/net/input.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

std::vector<CasePool> pools_by(const std::vector<std::uint8_t>& kinds,
                               const std::vector<std::size_t>& cases) {
  std::map<int, CasePool> by_kind;
  for (const std::size_t row : cases) by_kind[kinds[row]].cases.push_back(row);
  std::vector<CasePool> pools;
  for (auto& [kind, pool] : by_kind) pools.push_back(std::move(pool));
  return pools;
}

/// For each finding that fewer than one case in eight has, those cases.
std::vector<CasePool> rare_findings(const StoreIndex& store,
                                    const std::vector<std::size_t>& cases) {
  std::vector<CasePool> rare;
  for (std::size_t label = 0; label < store.plan.labels.size(); ++label) {
    CasePool pool{{}, label};
    std::ranges::copy_if(cases, std::back_inserter(pool.cases),
                         [&](std::size_t row) { return store.answers_of(row)[label] > 0; });
    if (!pool.cases.empty() && 8 * pool.cases.size() < cases.size()) rare.push_back(pool);
  }
  return rare;
}

class WholeScans : public FeedTask {
  double zoom(const Extent& scan, const Extent& patch) const override {
    return zoom_to_fit(scan, patch);
  }
  int longest_crop(int scan, int /*patch*/) const override { return scan; }
};

class ScansOfClasses final : public WholeScans {
  std::vector<CasePool> pools(const StoreIndex& store, const SamplerSpec& spec) const override {
    std::vector<CasePool> classes = pools_by(store.classes, spec.cases);
    for (CasePool& pool : classes) pool.cases = balanced(store, pool.cases);
    return classes;
  }

  std::vector<float> prior_shifts(const StoreIndex& store,
                                  const std::vector<std::size_t>& cases) const override {
    const std::vector<CasePool> classes = pools_by(store.classes, cases);
    std::vector<float> shifts(store.plan.labels.size());
    for (const CasePool& pool : classes)
      shifts[store.classes[pool.cases.front()]] =
          std::log(static_cast<float>(pool.cases.size() * classes.size()) /
                   static_cast<float>(cases.size()));
    return shifts;
  }

  void fetch(const StoreIndex& store, const CaseSource& source, const Sample& sample, Half* image,
             std::byte* targets) const override {
    source.read(sample.crop, image, nullptr);
    *targets = std::byte{store.classes[sample.crop.case_index]};
  }
};

class ScansWithAnswers : public WholeScans {
  void fetch(const StoreIndex& store, const CaseSource& source, const Sample& sample, Half* image,
             std::byte* targets) const override {
    source.read(sample.crop, image, nullptr);
    for (std::size_t label = 0; const float answer : store.answers_of(sample.crop.case_index)) {
      const auto [mean, deviation] = store.plan.scale_of(label);
      const float scaled = sample.only_label.value_or(label) == label
                               ? static_cast<float>((answer - mean) / deviation)
                               : std::nanf("");
      std::memcpy(targets + label++ * sizeof scaled, &scaled, sizeof scaled);
    }
  }
};

class ScansWithFindings final : public ScansWithAnswers {
  // Every other sample is for a rare finding, and teaches only that one. So no finding is skewed by
  // the cases that were drawn for another.
  std::vector<CasePool> pools(const StoreIndex& store, const SamplerSpec& spec) const override {
    if (!spec.augmentation.keeps_priors) return pools_by(rarities(store), spec.cases);
    std::vector<CasePool> pools;
    const CasePool all{balanced(store, spec.cases)};
    for (const CasePool& rare : rare_findings(store, all.cases))
      pools.insert(pools.end(), {all, rare});
    if (pools.empty()) pools.push_back(all);
    return pools;
  }

  std::vector<float> prior_shifts(const StoreIndex& store,
                                  const std::vector<std::size_t>& rows) const override {
    const std::vector<std::size_t> cases = balanced(store, rows);
    const std::vector<CasePool> rare = rare_findings(store, cases);
    std::vector<float> shifts(store.plan.labels.size());
    for (const auto& [positives, label] : rare) {
      // A sample's loss is the mean over its known answers.
      double usual = 0;
      for (const std::size_t row : positives)
        usual +=
            1.0 / static_cast<double>(std::ranges::count_if(
                      store.answers_of(row), [](float answer) { return !std::isnan(answer); }));
      const double extra = static_cast<double>(cases.size()) / static_cast<double>(rare.size());
      shifts[label.value_or(0)] = static_cast<float>(-std::log1p(extra / usual));
    }
    return shifts;
  }

  /// For a run that began with these pools: cases go by how rare their rarest finding is.
  static std::vector<std::uint8_t> rarities(const StoreIndex& store) {
    std::vector<std::uint8_t> kinds = part_of<StoreTask>(store.task()).strata(store);
    std::array<std::size_t, 256> counts{};
    for (const std::uint8_t kind : kinds) ++counts[kind];
    for (std::uint8_t& kind : kinds)
      kind = static_cast<std::uint8_t>(
          std::min<int>(std::bit_width(kinds.size() / counts[kind]) / 2, 3));
    return kinds;
  }
};

}  // namespace

const FeedTask& FeedTask::of(tasks::Classification /*task*/) { return the<ScansOfClasses>(); }
const FeedTask& FeedTask::of(tasks::Findings /*task*/) { return the<ScansWithFindings>(); }
const FeedTask& FeedTask::of(tasks::Regression /*task*/) { return the<ScansWithAnswers>(); }

}  // namespace voxtrain
