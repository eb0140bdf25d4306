#include "targets.hpp"

#include <map>

#include "../../src/pack/case_loader.hpp"
#include "../../src/pack/read_dataset.hpp"
#include "../dicom/series.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/wire/records.hpp"

namespace voxtrain::testing {
namespace {

constexpr const char* record_layout =
    R"({"channel_names": {"0": "CT"}, "labels": {"background": 0, "a": [1, 2], "b": 2, "ignore": 3},
    "regions_class_order": [1, 2], "tfrecords": {"image": "image", "image_type": "int16", "mask": "mask", "shape": "shape"}})";

/// A field of a protobuf message that is shorter than 128 bytes.
std::string proto_field(int number, const std::string& content) {
  return std::string{static_cast<char>(8 * number + 2), static_cast<char>(content.size())} +
         content;
}

std::string sample_record() {
  const auto feature = [](const char* name, int kind, const std::string& values) {
    return proto_field(
        1, proto_field(1, name) + proto_field(2, proto_field(kind, proto_field(1, values))));
  };
  return proto_field(1, feature("image", 1, "abcdefghijklmnop") +
                            feature("mask", 3, std::string("\0\1\0\1\1\0\0\0", 8)) +
                            feature("shape", 3, "\2\2\2"));
}

/// Those that other programs wrote, which `make_seeds.py` makes anew.
std::vector<std::string> seeds_ending_in(const Path& ending) {
  std::vector<std::string> seeds;
  for (const Path& file : list_folder(VOXTRAIN_SOURCE "/tests/fixtures/seeds")) {
    if (file.extension() == ending) seeds.push_back(read_text(file));
  }
  return seeds;
}

FuzzTarget target_for_contours(const Path& folder) {
  const ScanPlace scan =
      series_on({{2, 3, 3}, {}, {{{0, 0, 2}, {0, -1, 0}, {-1, 0, 0}}}}, folder / "slice");
  Volume<std::uint16_t> mask(scan.grid.extent);
  for (std::size_t i = 0; i < mask.values.size(); ++i) mask.values[i] = i % 5 % 3;
  const Labelling labelling{{{"background", 0}, {"a", 1}, {"b", 2}}};
  FuzzTarget target{"contours", "a.dcm", {}, [=](const Path& file) {
                      static_cast<void>(dicom_segmentations().read(file, labelling, &scan, {}));
                    }};
  for (const MaskFormat* format : {&dicom_segmentations(), &dicom_structure_sets()}) {
    format->write(folder / target.file, mask, labelling, scan, "");
    target.seeds.push_back(read_text(folder / target.file));
  }
  return target;
}

FuzzTarget target_for_records(const std::string& name, const Path& folder, Cluster& cluster) {
  write_atomically(folder / "dataset.json", std::string(record_layout));
  write_atomically(folder / "a.tfrecord", framed(sample_record()));
  const auto load_all = [&cluster, folder](const Path& file) {
    try {
      const Dataset dataset = read_dataset(cluster, {folder});
      require(dataset.problems.empty(), join(dataset.problems, "\n"));
      CaseLoader loader(dataset, {});
      for (const CaseFiles& files : dataset.cases) loader.load(files);
    } catch (const Error& error) {
      // With a path in it, a description may lead to another folder.
      if (file.extension() != ".json" || read_text(file).find('/') == std::string::npos) throw;
      fail(file.string(), " leads to: ", error.what());
    }
  };
  if (name == "description") return {name, "dataset.json", {record_layout}, load_all};
  // The first byte says whether the rest is a record, or a whole file of them.
  const auto wrap = [](const std::string& bytes) {
    const std::string rest = bytes.substr(bytes.empty() ? 0 : 1);
    return bytes.starts_with('F') ? rest : framed(rest);
  };
  return {
      name, "a.tfrecord", {'R' + sample_record(), 'F' + framed(sample_record())}, load_all, wrap};
}

void read_as_manifest(const Path& file) {
  for (const ManifestUse use : {ManifestUse::predicting, ManifestUse::packing}) {
    Dataset dataset;
    parse_manifest(read_table_text(file), file, use, dataset);
  }
}

void read_as_array(const Path& file) {
  ArrayReader arrays;
  for (const std::string& dataset : arrays.datasets_in(file)) {
    const bool has_entries = arrays.shape_of({file, dataset}).sizes.size() > 3;
    arrays.read_scan({file, dataset, has_entries ? std::optional(1) : std::nullopt}, {});
  }
}

void read_as_image_and_mask(const Path& file) {
  if (read_placed(file).channels.size() <= 3) read_mask(file);
}

/// By name, the ending of its seeds and its reader.
const std::map<std::string, std::pair<const char*, void (*)(const Path&)>>& plain_targets() {
  const auto image = [](const Path& file) { read_placed(file); };
  static const std::map<std::string, std::pair<const char*, void (*)(const Path&)>> all{
      {"nifti", {".nii", read_as_image_and_mask}},
      {"numpy", {".npy", read_as_array}},
      {"npz", {".npz", read_as_array}},
      {"hdf5", {".h5", read_as_array}},
      {"manifest", {".csv", read_as_manifest}},
      {"workbook", {".xlsx", read_as_manifest}},
      {"bmp", {".bmp", read_as_image_and_mask}},
      {"gif", {".gif", read_as_image_and_mask}},
      {"png", {".png", read_as_image_and_mask}},
      {"tiff", {".tif", read_as_image_and_mask}},
      {"jpeg", {".jpg", image}},
      {"nrrd", {".nrrd", image}},
      {"metaimage", {".mha", image}},
      {"gipl", {".gipl", image}},
      {"dicom", {".dcm", image}},
      {"suv", {".pet", [](const Path& file) { read_placed(file, {.as_suv = {true}}); }}}};
  return all;
}

}  // namespace

const std::vector<std::string>& fuzz_target_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all{"contours", "description", "tfrecords"};
    for (const auto& [name, target] : plain_targets()) all.push_back(name);
    return all;
  }();
  return names;
}

FuzzTarget fuzz_target(const std::string& name, const Path& folder, Cluster& cluster) {
  require(std::ranges::count(fuzz_target_names(), name) > 0, "the targets are ",
          join(fuzz_target_names(), ", "));
  if (name == "contours") return target_for_contours(folder);
  if (!plain_targets().contains(name)) return target_for_records(name, folder, cluster);
  if (name == "dicom") write_atomically(folder / "next-slice", seeds_ending_in("").at(0));
  if (name == "suv") write_atomically(folder / "next-slice", seeds_ending_in(".pt").at(0));
  const auto& [ending, read] = plain_targets().at(name);
  return {name, concat('a', name == "suv" ? ".dcm" : ending), seeds_ending_in(ending), read};
}

}  // namespace voxtrain::testing
