#include "voxtrain/dicom/contours.hpp"

#include "series.hpp"
#include "support/support.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

/// At any angle, or one time in three along the axes.
Grid random_grid(Random& random) {
  const auto direction = [&, is_oblique = random.below(3) > 0](Point otherwise) {
    for (double& part : otherwise) part = is_oblique ? random.uniform(-1, 1) : part;
    return otherwise;
  };
  const auto sized = [&](const Point& way, double most) {
    return random.uniform(0.3, most) / length(way) * way;
  };
  const Point along_row = direction({-1, 0, 0});
  const Point down_column = cross(direction({0, 0, 1}), along_row);
  const auto side = [&](int least) { return least + static_cast<int>(random.below(12)); };
  return {{side(2), side(1), side(1)},
          {random.uniform(-900, 900), random.uniform(-900, 900), random.uniform(-900, 900)},
          {sized(cross(along_row, down_column), 6), sized(down_column, 2), sized(along_row, 2)}};
}

/// Boxes within boxes make holes with islands in them, and noise makes single voxels.
Volume<std::uint16_t> random_mask(const Extent& extent, Random& random) {
  Volume<std::uint16_t> mask(extent);
  for (int margin = 0; margin < 5; ++margin) {
    const auto value = static_cast<std::uint16_t>(random.below(3));
    for_each_position(extent, [&](const Extent& at) {
      if (std::min({at[1], at[2], extent[1] - 1 - at[1], extent[2] - 1 - at[2]}) >= margin)
        mask.at(at) = value;
    });
  }
  const double noise = std::array{0.0, 0.05, 0.6}[random.below(3)];
  for (std::uint16_t& value : mask.values) {
    if (random.uniform(0, 1) < noise) value = random.below(3);
  }
  return mask;
}

TEST(Contours, AnyMaskComesBackUnchanged) {
  const Scratch scratch;
  const std::vector<Outlined> structures{{"one", 1, {1}}, {"both", 2, {1, 2}}, {"none", 3, {7}}};
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const ScanPlace scan = series_on(random_grid(random), scratch / "slice.dcm");
    const Volume<std::uint16_t> mask = random_mask(scan.grid.extent, random);
    for (const auto write : {write_seg, write_rtstruct}) {
      write(scratch / "out.dcm", mask, structures, scan, "a stamp");
      const auto contours = read_contours(scratch / "out.dcm");
      EXPECT_EQ(contours->description, "a stamp");
      // Also on a grid that knows nothing of the series, as a NIfTI file's.
      for (const ScanPlace& place : {scan, ScanPlace{scan.space, scan.grid}}) {
        for (std::size_t which = 0; which < structures.size(); ++which) {
          std::vector<bool> expected;
          for (const int value : mask.values)
            expected.push_back(std::ranges::count(structures[which].values, value) > 0);
          std::vector<bool> filled(expected.size());
          contours->fill(which, place, [&](std::int64_t voxel) { filled.at(voxel) = true; });
          ASSERT_EQ(contours->structures.at(which).name, structures[which].name);
          ASSERT_EQ(filled, expected)
              << "seed " << seed << (write == write_seg ? ", SEG" : ", RTSTRUCT");
        }
      }
    }
  }
}

TEST(Contours, OursOfAnUnevenSeriesAreAlikeOnAGridThatKnowsNothingOfIt) {
  const Scratch scratch;
  const std::vector<Outlined> structures{{"one", 1, {1}}};
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    Grid own = random_grid(random);
    own.extent[0] += 12;
    ScanPlace scan = series_on(own, scratch / "slice.dcm");
    // Gaps of one or three voxels, so that no voxel is midway between two slices.
    std::vector<SourceSeries::Image>& images = scan.series.front().images;
    std::vector<SourceSeries::Image> kept;
    for (std::size_t i = 0; i < images.size(); i += 1 + 2 * random.below(2))
      kept.push_back(images[i]);
    for (SourceSeries::Image& image : kept) {
      image.file = scratch / image.instance;
      write_atomically(image.file, read_text(scratch / "slice.dcm"));
    }
    images = kept;
    Volume<std::uint16_t> mask(scan.grid.extent);
    const std::uint64_t drawn = random.bits();
    for_each_position(mask.extent, [&](const Extent& at) {
      mask.at(at) = drawn >> std::lround(own.position_of(scan.grid.point_at(at))[0]) & 1U;
    });
    for (const auto write : {write_seg, write_rtstruct}) {
      write(scratch / "out.dcm", mask, structures, scan, "");
      const auto filled_on = [&](const ScanPlace& place) {
        std::vector<bool> filled(mask.values.size());
        read_contours(scratch / "out.dcm")->fill(0, place, [&](std::int64_t voxel) {
          filled.at(voxel) = true;
        });
        return filled;
      };
      ASSERT_EQ(filled_on({scan.space, scan.grid}), filled_on(scan))
          << "seed " << seed << (write == write_seg ? ", SEG" : ", RTSTRUCT");
    }
  }
}

TEST(Contours, ANameIsCutBetweenLettersAndLosesWhatWouldEndIt) {
  EXPECT_EQ(as_structure_name(" a\\b\nc "), "a b c");
  EXPECT_EQ(as_structure_name(std::string(63, 'a') + "é"), std::string(63, 'a'));
}

}  // namespace
}  // namespace voxtrain::testing
