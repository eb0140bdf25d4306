// From a volume's numbers to the values of labels.
#include <algorithm>
#include <cmath>

#include <numeric>
#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/image/pictures.hpp"

namespace voxtrain {
namespace {

ValueMask whole_numbers(const Volume<float>& stored, const VoxelCoding& coding, const Path& file) {
  // Scaled integers come back a little off.
  static constexpr float slack = 0.1F;
  const auto nearest = [](float value) {
    return static_cast<int>(std::min(value > 0 ? value + slack : 0, 1.0F * max_label_value));
  };
  const auto is_bad = [&](float value) {
    return !(std::abs(value - static_cast<float>(nearest(value))) <= slack);
  };
  if (std::ranges::count_if(stored.values, is_bad) > 0) {
    const float bad = *std::ranges::find_if(stored.values, is_bad);
    std::string remedy = bad > 0 && bad < max_label_value ? "resample masks by nearest neighbour"
                                                          : "check that it is a mask, not an image";
    if ((coding.slope != 1 || coding.intercept != 0) && (bad < 0 || coding.slope >= 0.1))
      remedy = concat("save it without its header's scl_slope of ", coding.slope,
                      " and scl_inter of ", coding.intercept);
    fail(file.string(), ": is a mask with the value ", bad,
         "; labels must be whole numbers from 0 to ", max_label_value, ", so ", remedy);
  }
  ValueMask values(stored.extent);
  std::ranges::transform(stored.values, values.values.begin(), nearest);
  return values;
}

std::optional<int> value_named(const std::string& name, const Labelling& labelling) {
  if (plain_name(name) == "ignore") return labelling.ignored;
  for (const bool exactly : {true, false}) {
    for (const LabelPlan& label : labelling.labels) {
      if (exactly ? label.name == name : plain_name(label.name) == plain_name(name))
        return label.value;
    }
  }
  return std::nullopt;
}

void apply_label_map(Mask& mask, const std::map<int, int>& label_map) {
  if (label_map.empty()) return;
  std::vector<std::uint16_t> becomes(max_label_value + 1);
  std::iota(becomes.begin(), becomes.end(), 0);
  for (const auto& [from, to] : label_map) becomes.at(from) = to;
  for (std::uint16_t& value : mask.values.values) value = becomes[value];
}

/// Slicer numbers segments in the order in which they were drawn, and anew in each layer.
void paint_segments(Mask& mask, const Scan& scan, const Labelling& labelling) {
  const Segment nameless{"(no name)"};
  std::map<int, const Segment*> owners;
  mask.values = ValueMask(scan.grid.extent);
  for (int channel = 0; channel < std::ssize(scan.channels); ++channel) {
    const ValueMask layer = whole_numbers(scan.channels[channel], scan.coding, mask.file);
    std::vector<const Segment*> segment_at(max_label_value + 1);
    for (const Segment& segment : scan.segments) {
      if (segment.channel == channel && segment.value > 0 && segment.value <= max_label_value)
        segment_at[segment.value] = &segment;
    }
    std::vector<int> painted(max_label_value + 1, -1);
    const auto choose_value = [&](int stored) {
      const Segment* segment = segment_at[stored];
      if (segment == nullptr) segment = &nameless;
      const std::optional<int> named = value_named(segment->name, labelling);
      if (!named && segment != &nameless) mask.unnamed.push_back(*segment);
      const bool is_mapped = !named && labelling.label_map.contains(stored);
      if (is_mapped) return labelling.label_map.at(stored);
      const int value = named.value_or(stored);
      const Segment* owner = owners.emplace(value, segment).first->second;
      require(plain_name(owner->name) == plain_name(segment->name), mask.file.string(),
              ": its segments \"", owner->name, "\" and \"", segment->name,
              "\" would both be label ", value,
              "; give a dataset.json whose labels have these names");
      return value;
    };
    for (std::size_t i = 0; i < layer.values.size(); ++i) {
      const int stored = layer.values[i];
      if (stored == 0) continue;
      if (painted[stored] < 0) painted[stored] = choose_value(stored);
      std::uint16_t& voxel = mask.values.values[i];
      if (voxel != 0 && voxel != painted[stored])
        fail(mask.file.string(), ": its segments for labels ", voxel, " and ", painted[stored],
             " overlap; a voxel has one label, so subtract one from the other");
      voxel = painted[stored];
    }
  }
  if (mask.unnamed.empty() || mask.unnamed.size() == owners.size()) return;
  for (const Segment& segment : mask.unnamed)
    mask.doubts.push_back(doubt_about(mask.file, Doubt::odd_contours, "no label is named \"",
                                      segment.name, "\", so that segment keeps its value, ",
                                      segment.value));
}

class LabelVolumes : public MaskFormat {
  // It comes last, and `read_scan` says what is wrong with a file that is no volume.
  bool holds(const Path& /*file*/) const override { return true; }

  Mask read(const Path& file, const Labelling& labelling, const ScanPlace* scan,
            const Reading& reading) const override {
    Reading own = reading;
    own.as_suv.clear();
    if (scan != nullptr) own.geometry.spacing = scan->grid.spacing();  // for an array without one
    return mask_from(read_placed(file, own, 0, true), file, labelling);
  }

  const char* ending() const override { return ".nii.gz"; }

  void write(const Path& file, ValueMask values, const Labelling& labelling, const ScanPlace& scan,
             const std::string& stamp) const override {
    const std::string sealed = sealed_stamp(stamp, checksum(values.values));
    if (labelling.labels.back().value > 255)
      return write_nifti(file, std::move(values), scan.space, sealed);
    auto narrow = Volume<std::uint8_t>::unfilled(values.extent);
    transform_voxels(std::exchange(values.values, {}), narrow.values.data(),
                     [](std::uint16_t value) { return static_cast<std::uint8_t>(value); });
    write_nifti(file, std::move(narrow), scan.space, sealed);
  }

  std::string stamp_of(const Path& file) const override {
    return without_seal(peek_nifti(file).description);
  }
};

class LabelPictures final : public LabelVolumes {
  const char* ending() const override { return ".png"; }

  void check_writable(const ScanPlace& scan, const Path& source) const override {
    require(scan.space.extent[0] == 1, source.string(),
            ": is a volume, and its mask cannot be a PNG; give --format nifti");
  }

  void write(const Path& file, ValueMask values, const Labelling& labelling, const ScanPlace& scan,
             const std::string& stamp) const override {
    const std::string sealed = sealed_stamp(stamp, checksum(values.values));
    write_png(file, to_standard(scan.space.grid()).inverse().apply(std::move(values)),
              labelling.labels.back().value > 255, sealed);
  }

  std::string stamp_of(const Path& file) const override {
    return without_seal(png_description(file));
  }
};

}  // namespace

Mask mask_from(Scan scan, const Path& file, const Labelling& labelling) {
  Mask mask{{scan.space, scan.grid}, file, {}, {}, scan.description, std::move(scan.doubts)};
  mask.is_picture = scan.is_picture;
  mask.is_from_slicer = !scan.segments.empty();
  if (!scan.segments.empty()) {
    paint_segments(mask, scan, labelling);
    std::ranges::copy_if(
        labelling.undrawn_structures, std::back_inserter(mask.undrawn),
        [&](const std::string& name) {
          return std::ranges::count(
                     scan.segments, plain_name(name),
                     [](const Segment& segment) { return plain_name(segment.name); }) == 0 &&
                 std::ranges::count(mask.values.values,
                                    value_named(name, labelling).value_or(-1)) == 0;
        });
    return mask;
  }
  require(scan.channels.size() == 1, file.string(), ": is a mask with ", scan.channels.size(),
          " channels; merge them into one volume of label values",
          ArrayName::of(file) ? ", or name its axes with --source-axes" : "");
  mask.values = whole_numbers(scan.channels.front(), scan.coding, file);
  mask.unnamed = std::move(scan.colours);
  apply_label_map(mask, labelling.label_map);
  harden_soft_edges(mask, labelling, scan.is_lossy);
  return mask;
}

const MaskFormat& label_pictures() {
  static const LabelPictures format;
  return format;
}

const MaskFormat& label_volumes() {
  static const LabelVolumes format;
  return format;
}

}  // namespace voxtrain
