#include <set>

#include "support/support.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/graph/patch_maths.hpp"
#include "voxtrain/run/recipe.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain::testing {
namespace {

/// Five cases of 30×90×20, each with one labelled voxel.
class Sampling : public ::testing::Test, public CaseSource {
 protected:
  void read(const Crop& /*crop*/, Half* /*image*/, Label* /*mask*/) const override { FAIL(); }
  [[nodiscard]] std::vector<ForegroundRow> foreground(std::size_t /*index*/) const override {
    return labelled;
  }
  [[nodiscard]] Volume<Label> original_mask(std::size_t /*index*/) const override { return {}; }
  [[nodiscard]] Traffic traffic() const override { return {}; }

  std::vector<ForegroundRow> labelled{{1, {27, 40, 3}}};
  Extent extent{30, 90, 20};
  Extent patch{8, 16, 24};
  StoreIndex index{.plan = {.channels = {{}, {}}, .mirror_axes = {true, false, true}},
                   .rows = std::vector<CaseRow>(5, {.geometry = {.extent = extent}})};
  std::array<IntensityChange, 2> intensities;
};

TEST_F(Sampling, AnEpochVisitsEachTrainingCaseOnce) {
  const Sampler sampler(index, {.cases = {0, 2, 3, 4}, .patch = patch, .batch = 2});
  for (const std::int64_t step : {0, 2, 100}) {
    EXPECT_EQ((std::set{sampler.case_at(step, 0), sampler.case_at(step, 1),
                        sampler.case_at(step + 1, 0), sampler.case_at(step + 1, 1)}),
              (std::set<std::size_t>{0, 2, 3, 4}));
  }
}

TEST_F(Sampling, ForegroundPatchesHoldTheLabelAndUnwarpedOnesReadNoMargin) {
  const Sampler sampler(
      index, {.cases = {0}, .patch = patch, .augmentation = {.foreground = 1, .jitter = 2}});
  for (int step = 0; step < 100; ++step) {
    const auto [start, size] = sampler.draw(*this, step, 0, intensities).crop.box;
    EXPECT_TRUE(contains(size, {27 - start[0], 40 - start[1], 3 - start[2]}));
    EXPECT_LE(voxels(size), 8 * 16 * 20);
  }
}

TEST_F(Sampling, ARareLabelIsFavouredAndLiesAnywhereNearThePatchsMiddle) {
  labelled = {{1, {15, 20, 3}}, {2, {15, 70, 3}}};
  // One case in five has the second.
  Fingerprints& prints = index.fingerprints = {{2, 3}};
  prints.measures.resize(5 * prints.layout.count());
  for (std::size_t row = 0; row < 5; ++row)
    prints.measures[row * prints.layout.count() + prints.layout.label(1)] = 1;
  prints.measures[prints.layout.label(2)] = 1;
  const Sampler sampler(
      index, {.cases = {0},
              .patch = patch,
              .augmentation = {.foreground = 1, .off_centre = 0.25F, .favours_rare_labels = true}});
  std::set<int> starts;
  int on_rare = 0;
  for (int step = 0; step < 600; ++step) {
    const int start = sampler.draw(*this, step, 0, intensities).crop.box.start[1];
    if (start < 45) continue;
    ++on_rare;
    starts.insert(start);
  }
  EXPECT_NEAR(on_rare, 500, 30);
  EXPECT_EQ(starts, (std::set{58, 59, 60, 61, 62, 63, 64, 65, 66}));
}

TEST_F(Sampling, NnUnetsRecipeCentresOneOfTwoAndHasItsNoiseAndZeros) {
  index.plan.channels[0].normalisation = Normalisation::nonzero;
  Augmentation augmentation = make_recipe("nnunet", index.plan).augmentation;
  augmentation.rotation.probability = augmentation.scaling.probability = 0;
  const Sampler sampler(index,
                        {.cases = {0}, .patch = patch, .augmentation = augmentation, .batch = 2});
  std::array<int, 2> centred{};
  float loudest = 0;
  for (int turn = 0; turn < 600; ++turn) {
    const Extent start = sampler.draw(*this, turn / 2, turn % 2, intensities).crop.box.start;
    centred[turn % 2] += start[0] == 22 && start[1] == 32 ? 1 : 0;
    loudest = std::max(loudest, intensities[0].noise);
  }
  EXPECT_LT(centred[0], 5);
  EXPECT_EQ(centred[1], 300);
  EXPECT_NEAR(loudest, 0.095, 0.005);
  EXPECT_EQ(intensities[0].keeps_zeros, 1);
  EXPECT_EQ(intensities[1].keeps_zeros, 0);
}

TEST_F(Sampling, APartFetchesOnlyWhatLiesUnderItAndSeesWhatTheWholePatchDoes) {
  SamplerSpec spec{
      .cases = {0}, .patch = patch, .augmentation = make_recipe("nnunet", index.plan).augmentation};
  spec.augmentation.rotation.probability = 0.7F;
  const Sampler whole(index, spec);
  const Box part{{0, 11, 0}, {8, 4, 24}};
  spec.part = part;
  const Sampler sampler(index, spec);
  std::array<std::int64_t, 2> fetched{};
  for (int step = 0; step < 100; ++step) {
    const Sample all = whole.draw(*this, step, 0, intensities);
    const Sample own = sampler.draw(*this, step, 0, intensities);
    fetched = {fetched[0] + voxels(all.crop.box.extent), fetched[1] + voxels(own.crop.box.extent)};
    ASSERT_TRUE(std::ranges::equal(own.crop.box.extent, sampler.largest_crop(), std::less_equal{}));
    const auto value_at = [](const Sample& sample, const Extent& at) {
      return interpolate(cell_in_crop(sample.geometry, at), [&](const Extent& in_crop) {
        const Extent voxel = Place{.start = sample.crop.box.start}.in_whole(in_crop);
        const bool is_fetched = contains(sample.crop.box.extent, in_crop) &&
                                (!sample.crop.needs || sample.crop.needs({voxel, {1, 1, 1}}));
        return is_fetched ? static_cast<float>(1 + (voxel[0] + 2 * voxel[1] + 3 * voxel[2]) % 5)
                          : 0;
      });
    };
    for_each_position(part.extent, [&](const Extent& at) {
      const Extent in_patch = Place{.start = part.start}.in_whole(at);
      ASSERT_NEAR(value_at(own, in_patch), value_at(all, in_patch), 1e-3);
    });
  }
  EXPECT_LT(fetched[1], fetched[0] * 2 / 3);
}

TEST_F(Sampling, EveryCropFitsItsSlotAndHoldsAllThatThePatchSees) {
  for (const Spacing spacing : {Spacing{1, 1, 1}, {2.5, 1, 1}, {5, 1, 1}}) {
    index.plan.spacing = spacing;
    const Sampler sampler(index, {.cases = {0},
                                  .patch = patch,
                                  .augmentation = make_recipe("nnunet", index.plan).augmentation});
    for (int step = 0; step < 500; ++step) {
      const Sample sample = sampler.draw(*this, step, 0, intensities);
      for_each_position({2, 2, 6}, [&](const Extent& which) {
        const int axis = which[2] / 2;
        const auto& row = sample.geometry.patch_to_crop[axis];
        const double point = row[0] * which[0] * (patch[0] - 1) +
                             row[1] * which[1] * (patch[1] - 1) +
                             row[2] * (which[2] % 2) * (patch[2] - 1) + row[3];
        const double in_case =
            std::clamp(point + sample.crop.box.start[axis], 0.0, extent[axis] - 1.0) -
            sample.crop.box.start[axis];
        ASSERT_TRUE(in_case > -1e-3 && in_case < sample.crop.box.extent[axis] - 1 + 1e-3);
        ASSERT_LE(sample.crop.box.extent[axis], sampler.largest_crop()[axis]);
      });
    }
  }
}

TEST_F(Sampling, AWarpedCropLeavesOutOnlyWhatThePatchCannotSee) {
  const Sampler sampler(
      index, {.cases = {0},
              .patch = patch,
              .augmentation = {.rotation = {1, -0.7F, 0.7F}, .scaling = {1, 0.7F, 1.4F}}});
  int left_out = 0;
  for (int step = 0; step < 10; ++step) {
    const Sample sample = sampler.draw(*this, step, 0, intensities);
    const auto is_needed = [&](const Extent& at) {
      const Extent& start = sample.crop.box.start;
      return sample.crop.needs({{start[0] + at[0], start[1] + at[1], start[2] + at[2]}, {1, 1, 1}});
    };
    for_each_position(patch, [&](const Extent& at) {
      for (unsigned corner = 0; corner < 8; ++corner)
        ASSERT_TRUE(is_needed(corner_of(cell_in_crop(sample.geometry, at), corner)));
    });
    left_out += is_needed({0, 0, 0}) ? 0 : 1;
  }
  EXPECT_GT(left_out, 0);
}

TEST_F(Sampling, AClassifierSeesEachClassAsOftenAndAllOfEachScan) {
  index.plan.network.architecture = Architecture::resnet;
  index.plan.network.task = tasks::Classification();
  index.classes = {0, 0, 0, 2, 0};
  const Sampler sampler(index, {.cases = {0, 1, 2, 3, 4}, .patch = patch, .batch = 4});
  std::map<std::size_t, int> times;
  for (int serial = 0; serial < 16; ++serial) ++times[sampler.case_at(serial / 4, serial % 4)];
  EXPECT_EQ(times, (std::map<std::size_t, int>{{0, 2}, {1, 2}, {2, 2}, {3, 8}, {4, 2}}));
  const Sample sample = sampler.draw(*this, 0, 0, intensities);
  EXPECT_FLOAT_EQ(sample.geometry.patch_to_crop[1][1], 90.0F / 16);
  EXPECT_GE(sample.crop.box.extent[1], 86);
}

TEST_F(Sampling, ThePriorShiftsGiveBackEachAnswersPrevalence) {
  index.plan.network.task = tasks::Findings();
  index.plan.labels.resize(3);
  index.rows.resize(40, index.rows.front());
  SamplerSpec spec{.patch = patch, .augmentation = {.keeps_priors = true}};
  // The rare findings come only with the common one.
  for (int row = 0; row < 40; ++row) {
    for (const int positives : {16, 4, 1}) index.answers.push_back(row < positives ? 1 : 0);
    spec.cases.push_back(row);
  }
  const Sampler sampler(index, spec);
  std::array<std::array<double, 2>, 3> weights{};
  for (int step = 0; step < 160; ++step) {
    const Sample sample = sampler.draw(*this, step, 0, intensities);
    for (std::size_t label = 0; label < 3; ++label) {
      const bool has_it = index.answers_of(sample.crop.case_index)[label] > 0;
      if (sample.only_label.value_or(label) == label)
        weights[label][has_it ? 1 : 0] += sample.only_label ? 1 : 1.0 / 3;
    }
  }
  const std::vector<float> shifts = prior_shifts(index, spec.cases);
  EXPECT_GT(weights[2][1], weights[2][0]);
  for (int label = 0; const double odds : {16.0 / 24, 4.0 / 36, 1.0 / 39}) {
    EXPECT_NEAR(weights[label][1] / weights[label][0] * std::exp(shifts[label]), odds, 1e-5);
    ++label;
  }
}

TEST_F(Sampling, ChangesComeAtThePublishedRates) {
  const Sampler sampler(index, {.cases = {0},
                                .patch = patch,
                                .augmentation = make_recipe("nnunet", index.plan).augmentation});
  constexpr int count = 5000;
  std::map<std::string, double> rates;
  for (int step = 0; step < count; ++step) {
    const SampleGeometry geometry = sampler.draw(*this, step, 0, intensities).geometry;
    for (const auto& [name, happened] : {std::pair{"warp", geometry.interpolated != 0},
                                         {"flip x", geometry.patch_to_crop[2][2] < 0},
                                         {"flip y", geometry.patch_to_crop[1][1] < 0},
                                         {"noise", intensities[1].noise > 0},
                                         {"blur", intensities[1].blur[0] > 0},
                                         {"gamma", intensities[1].gamma != 1}}) {
      rates[name] += happened ? 1.0 / count : 0;
    }
  }
  for (const auto& [name, rate] : {std::pair{"warp", 0.36},
                                   {"flip x", 0.5},
                                   {"flip y", 0},
                                   {"noise", 0.1},
                                   {"blur", 0.1},
                                   {"gamma", 0.3}})
    EXPECT_NEAR(rates[name], rate, 0.025) << name;
}

TEST(BatchShare, CoversTheBatchEvenly) {
  int next = 0;
  for (int rank = 0; rank < 3; ++rank) {
    const BatchShare share = share_of_batch(7, rank, 3);
    EXPECT_EQ(share.first, next);
    EXPECT_TRUE(share.count == 2 || share.count == 3);
    next += share.count;
  }
  EXPECT_EQ(next, 7);
}

}  // namespace
}  // namespace voxtrain::testing
