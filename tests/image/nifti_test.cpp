#include <algorithm>
#include <cmath>
#include <cstring>

#include "ramp.hpp"
#include "support/support.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/compression/deflate.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain::testing {
namespace {

const Grid tilted{
    .extent = {3, 4, 5}, .origin = {10, -20, 30}, .steps = {{{0, 0.2, 3}, {0.1, 2, 0}, {1, 0, 0}}}};

/// A NIfTI-1 file of two int16 voxels, 7 and -3, whose header fields can be changed.
struct TinyFile {
  TinyFile() {
    put(0, 348);
    put(40, std::array<std::int16_t, 4>{3, 2, 1, 1});
    put(70, std::int16_t{4});
    put(76, std::array{1.0F, 1.0F, 2.0F, 3.0F});
    put(108, 352.0F);
    put(344, std::to_array("n+1"));
    put(352, std::array<std::int16_t, 2>{7, -3});
  }

  template <class Value>
  TinyFile& put(std::size_t offset, const Value& value) {
    std::memcpy(&bytes[offset], &value, sizeof value);
    return *this;
  }

  Scan read() {
    write_atomically(scratch / "tiny.nii", bytes);
    return read_nifti(scratch / "tiny.nii");
  }

  Scratch scratch;
  Bytes bytes = Bytes(356);
};

TEST(Nifti, EveryOrientationReadsAsTheSameVolume) {
  const Scratch scratch;
  Reorientation turn;
  do {
    for_each_position({2, 2, 2}, [&](const Extent& reversed) {
      turn.reversed = {reversed[0] == 1, reversed[1] == 1, reversed[2] == 1};
      write_nifti(scratch / "a.nii.gz", ramp(tilted.extent), NiftiSpace::of(turn.apply(tilted)));
      const Scan scan = read_nifti(scratch / "a.nii.gz");
      EXPECT_TRUE(scan.space.grid().matches(turn.apply(tilted)));
      EXPECT_TRUE(scan.grid.matches(tilted));
      EXPECT_EQ(scan.channels.at(0).values, ramp(tilted.extent).values);
    });
  } while (std::ranges::next_permutation(turn.source_axis).found);
}

TEST(Nifti, AppliesScalingUnitsAndTheQform) {
  EXPECT_EQ(TinyFile().read().channels[0].values, (LargeVector<float>{7, -3}));
  EXPECT_EQ(TinyFile().put(112, std::array{2.0F, 1.0F}).read().channels[0].values,
            (LargeVector<float>{15, -5}));
  EXPECT_EQ(TinyFile().put(112, std::array{std::nanf(""), 1.0F}).read().channels[0].values,
            (LargeVector<float>{7, -3}));
  EXPECT_EQ(TinyFile().put(123, std::uint8_t{1}).read().grid.spacing(),
            (Spacing{3000, 2000, 1000}));
  const Scan half_turn = TinyFile().put(252, std::int16_t{1}).put(264, 1.0F).read();
  EXPECT_EQ(orientation_code(half_turn.space.grid()), "LPS");
  EXPECT_EQ(half_turn.channels[0].values, (LargeVector<float>{-3, 7}));
}

TEST(Nifti, RefusesBrokenHeadersBeforeAllocating) {
  EXPECT_TRUE(
      fails_with([] { TinyFile().put(42, std::array<std::int16_t, 3>{1500, 1500, 1500}).read(); },
                 {"tiny.nii", "truncated"}));
  EXPECT_TRUE(fails_with(
      [] { TinyFile().put(42, std::array<std::int16_t, 3>{30000, 30000, 30000}).read(); },
      {"limit"}));
  EXPECT_TRUE(fails_with([] { TinyFile().put(40, std::int16_t{2}).read(); }, {"3-D"}));
  EXPECT_TRUE(fails_with([] { TinyFile().put(80, 0.0F).read(); }, {"spacing"}));
  EXPECT_TRUE(fails_with([] { TinyFile().put(70, std::int16_t{128}).read(); }, {"type 128"}));
  EXPECT_TRUE(fails_with([] { TinyFile().put(0, 1).read(); }, {"not a NIfTI"}));
}

TEST(Nifti, MutatedHeadersAreReadOrRefused) {
  Random random(5);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    TinyFile file;
    for (int i = 0; i < 12; ++i)
      file.bytes[random.below(352)] = static_cast<std::byte>(random.below(256));
    refused += fails_with([&] { file.read(); }, {"tiny.nii"}) ? 1 : 0;
  }
  EXPECT_GT(refused, 30);
  EXPECT_LT(refused, 270);
}

TEST(Nifti, RefusesEveryTruncationAndABadChecksum) {
  const Scratch scratch;
  const Path file = scratch / "a.nii.gz";
  const auto whole = Deflater().gzip(TinyFile().bytes);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    write_atomically(file, std::span(whole).first(length));
    EXPECT_TRUE(fails_with([&] { read_nifti(file); }, {"a.nii.gz", "again"})) << length;
  }
  write_atomically(file, whole);
  flip_bit(file, whole.size() - 6);
  EXPECT_TRUE(fails_with([&] { read_nifti(file); }, {"checksum"}));
}

TEST(Nifti, ReadsRealFiles) {
  NEEDS("data", !real_scans().empty());
  const auto check = [](const char* name, std::size_t channels, double low, double high) {
    std::vector<float> values;
    const Scan scan = read_nifti(real_scans() / "volumes" / name);
    for (const auto& channel : scan.channels)
      values.insert(values.end(), channel.values.begin(), channel.values.end());
    EXPECT_EQ(scan.channels.size(), channels);
    EXPECT_NEAR(std::ranges::min(values), low, 1e-3);
    EXPECT_NEAR(std::ranges::max(values), high, 1e-3);
  };
  check("big-endian.nii", 1, -610, 30393);
  check("scaled-4d.nii", 20, 629.826, 5571.622);
  check("nifti2-4d.nii.gz", 2, 46, 757);
}

}  // namespace
}  // namespace voxtrain::testing
