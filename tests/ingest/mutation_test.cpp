// Whatever is done to a file, the parsers that we wrote read it or throw an Error that names it.
// `make sanitize` runs these under ASan.
#include "image/series.hpp"
#include "support/support.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/cli/arguments.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/ingest/cases.hpp"
#include "voxtrain/wire/records.hpp"

#include <fstream>

namespace voxtrain::testing {
namespace {

std::string mutated(std::string text, Random& random) {
  for (std::int64_t changes = 1 + random.below(3); changes > 0 && !text.empty(); --changes) {
    const std::size_t at = random.below(std::ssize(text));
    const std::size_t length = 1 + random.below(8);
    const std::int64_t kind = random.below(10);
    if (kind < 4) text[at] = static_cast<char>(random.bits());
    if (kind == 4 || kind == 5)
      text[at] = std::string_view("\0\xff\x7f\",;\n[{9-", 11)[random.below(11)];
    if (kind == 6) text.erase(at, length);
    if (kind == 7 || kind == 8)
      text.insert(at, text.substr(random.below(std::ssize(text)), length));
    if (kind == 9) text.resize(at);
  }
  return text;
}

class Mutations : public ::testing::Test {
 protected:
  void try_all(const char* name, const std::string& sound,
               const std::function<void(const Path&)>& read,
               const std::function<std::string(const std::string&)>& wrap = std::identity()) {
    constexpr int trials = 600;
    const Path file = scratch / name;
    std::ofstream(file, std::ios::binary) << wrap(sound);
    ASSERT_NO_THROW(read(file));
    int refused = 0;
    for (int trial = 0; trial < trials; ++trial) {
      Random random = Random(trial).fork(name);
      std::ofstream(file, std::ios::binary) << wrap(mutated(sound, random));
      try {
        read(file);
      } catch (const Error& error) {
        ++refused;
        ASSERT_TRUE(mentions(error.what(), {scratch.path().string()})) << "trial " << trial;
      }
    }
    EXPECT_GT(refused, trials / 20);
  }

  static void load_all(const Path& folder) {
    const Dataset dataset = read_dataset(cluster(), {folder});
    require(dataset.problems.empty(), join(dataset.problems, "\n"));
    CaseLoader loader(dataset, {});
    for (const CaseFiles& files : dataset.cases) loader.load(files);
  }

  /// A field of a protobuf message that is shorter than 128 bytes.
  static std::string field(int number, const std::string& content) {
    return std::string{static_cast<char>(8 * number + 2), static_cast<char>(content.size())} +
           content;
  }

  static std::string example() {
    const auto feature = [](const char* name, int kind, const std::string& values) {
      return field(1, field(1, name) + field(2, field(kind, field(1, values))));
    };
    return field(1, feature("image", 1, "abcdefghijklmnop") +
                        feature("mask", 3, std::string("\0\1\0\1\1\0\0\0", 8)) +
                        feature("shape", 3, "\2\2\2"));
  }

  Scratch scratch;
  const std::string description =
      R"({"channel_names": {"0": "CT"}, "labels": {"background": 0, "a": [1, 2], "b": 2, "ignore": 3},
      "regions_class_order": [1, 2], "tfrecords": {"image": "image", "image_type": "int16", "mask": "mask", "shape": "shape"}})";
};

TEST_F(Mutations, OfNifti) {
  write_nifti(scratch / "a.nii", Volume<std::uint16_t>({2, 2, 2}),
              NiftiSpace::of({.extent = {2, 2, 2}, .steps = {{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}}}));
  try_all("a.nii", read_text(scratch / "a.nii"), [](const Path& file) { read_mask(file, {}); });
}

TEST_F(Mutations, OfContoursAndEveryTruncation) {
  const ScanPlace scan =
      series_on({{2, 3, 3}, {}, {{{0, 0, 2}, {0, -1, 0}, {-1, 0, 0}}}}, scratch / "slice");
  Volume<std::uint16_t> mask(scan.grid.extent);
  for (std::size_t i = 0; i < mask.values.size(); ++i) mask.values[i] = i % 5 % 3;
  const Labelling labelling{{{"background", 0}, {"a", 1}, {"b", 2}}};
  const auto read = [&](const Path& file) {
    return read_mask(file, labelling, &scan).values.values;
  };
  for (const MaskFormat* format : {&dicom_segmentations(), &dicom_structure_sets()}) {
    const Path file = scratch / "a.dcm";
    format->write(file, mask, labelling, scan, "");
    const std::string sound = read_text(file);
    try_all("a.dcm", sound, read);
    for (std::size_t length = 0; length < sound.size(); length += 2) {
      std::ofstream(file, std::ios::binary) << sound.substr(0, length);
      try {
        ASSERT_EQ(read(file), mask.values) << length;  // only what follows the contours was lost
      } catch (const Error& error) {
        ASSERT_TRUE(mentions(error.what(), {file.string()})) << length;
      }
    }
  }
}

TEST_F(Mutations, OfANumpyArray) {
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2, 3, 2), }\n";
  try_all("a.npy",
          std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
              std::string(48, 'a'),
          [](const Path& file) { read_placed(file.string() + "[1]"); });
}

TEST_F(Mutations, OfAManifest) {
  try_all("m.csv",
          "Title\r\ncase;image_0;image_1;class;group;fold\r\n007;\"a;b\";c\\d.nii;é;p;0\r\n;e;f;g;;"
          "\r\n",
          [](const Path& file) {
            Doubts doubts;
            find_scans(file, 2, doubts);
          });
}

TEST_F(Mutations, OfAnOptionFile) {
  try_all("options", "# comment\nsteps = 10\nstop_after = \"3h50m\"\npatch-size = 8x8x8\n",
          [](const Path& file) {
            Arguments arguments(
                {}, {{"steps", "N", ""}, {"stop-after", "T", ""}, {"patch-size", "S", ""}});
            arguments.add_file(read_text(file), file);
            EXPECT_NE(arguments.count("steps"), 0);
            EXPECT_NE(arguments.seconds("stop-after"), 0);
            EXPECT_NE(arguments.extent("patch-size"), Extent{});
          });
}

TEST_F(Mutations, OfADatasetDescription) {
  write_atomically(scratch / "a.tfrecord", framed(example()));
  try_all("dataset.json", description, [](const Path& file) {
    try {
      load_all(file.parent_path());
    } catch (const Error& error) {
      fail(file.string(), " leads to: ", error.what());  // it may name another folder
    }
  });
}

TEST_F(Mutations, OfARecordAndOfItsFrame) {
  write_atomically(scratch / "dataset.json", description);
  try_all("a.tfrecord", example(), [](const Path& file) { load_all(file.parent_path()); }, framed);
  try_all("a.tfrecord", framed(example()), [](const Path& file) { load_all(file.parent_path()); });
}

}  // namespace
}  // namespace voxtrain::testing
