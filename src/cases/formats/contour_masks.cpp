// From DICOM's structures, which may overlap, to a mask with one label a voxel; and back.
#include <set>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/structure_names.hpp"
#include "voxtrain/dicom/contours.hpp"

namespace voxtrain {
namespace {

using Targets = std::set<std::size_t>;

/// For each voxel, the targets that it is in.
class Memberships {
 public:
  Memberships(const Extent& extent, std::size_t targets) : voxels(extent), sizes(targets) {}

  void add(const Contours& contours, std::size_t structure, std::size_t target,
           const ScanPlace& scan) {
    std::vector<int> joined(sets.size(), -1);
    contours.fill(structure, scan, [&](std::int64_t voxel) {
      std::uint16_t& set = voxels.values[voxel];
      if (set >= joined.size() || joined[set] == set) return;
      if (joined[set] < 0) joined[set] = index_of(sets[set], target, contours.file);
      sizes[target] += joined[set] != set ? 1 : 0;
      set = joined[set];
    });
  }

  Volume<std::uint16_t> voxels;  ///< indices into `sets`
  std::vector<Targets> sets{{}};
  std::vector<std::int64_t> sizes;  ///< by target

 private:
  int index_of(Targets set, std::size_t with, const Path& file) {
    set.insert(with);
    const auto [entry, is_new] = indices_.emplace(set, sets.size());
    require(entry->second <= max_label_value, file.string(),
            ": its structures overlap in too many ways; choose fewer of them");
    if (is_new) sets.push_back(set);
    return entry->second;
  }

  std::map<Targets, int> indices_;
};

/// The value that is in all these targets, and in the fewest others.
std::optional<int> value_in(const Targets& set, std::span<const RegionPlan> targets) {
  std::optional<int> best;
  std::int64_t fewest = 0;
  for (const int value : targets[*set.begin()].values) {
    const auto has_it = [&](const RegionPlan& target) {
      return std::ranges::count(target.values, value) > 0;
    };
    const std::int64_t count = std::ranges::count_if(targets, has_it);
    if (std::ranges::all_of(set, has_it, [&](std::size_t i) { return targets[i]; }) &&
        (!best || count < fewest)) {
      best = value;
      fewest = count;
    }
  }
  return best;
}

void paint(Mask& mask, Memberships found, std::span<const RegionPlan> targets,
           const Labelling& labelling) {
  std::vector<std::int64_t> counts(found.sets.size());
  for (const std::uint16_t set : found.voxels.values) ++counts[set];
  std::vector<std::uint16_t> values(found.sets.size());
  std::map<std::pair<std::string, std::string>, std::int64_t> overlaps;
  std::vector<std::int64_t> given_way(targets.size());
  for (std::size_t i = 1; i < values.size(); ++i) {
    const Targets& set = found.sets[i];
    const std::size_t smallest =
        std::ranges::min(set, {}, [&](std::size_t target) { return found.sizes[target]; });
    const bool is_ignored = labelling.ignored && set.contains(targets.size() - 1);
    const std::optional<int> shared = is_ignored ? labelling.ignored : value_in(set, targets);
    values[i] = shared.value_or(value_in({smallest}, targets).value_or(0));
    for (const std::size_t other : shared || counts[i] == 0 ? Targets() : set) {
      if (other == smallest) continue;
      overlaps[{targets[smallest].name, targets[other].name}] += counts[i];
      given_way[other] += counts[i];
    }
  }
  for (std::uint16_t& voxel : found.voxels.values) voxel = values[voxel];
  mask.values = std::move(found.voxels);
  std::vector<std::string> lost;
  for (const auto& [names, count] : overlaps)
    lost.push_back(
        concat(counted(count, "voxel"), " of \"", names.second, "\" to \"", names.first, '"'));
  mask.had_overlaps = !lost.empty();
  // Neighbours that were drawn apart share some voxels of their border.
  const bool are_borders =
      std::ranges::equal(given_way, found.sizes,
                         [](std::int64_t part, std::int64_t whole) { return 20 * part <= whole; });
  if (mask.had_overlaps)
    mask.doubts.push_back(
        doubt_about(mask.file, are_borders ? Doubt::odd_contours : Doubt::overlap,
                    "its structures overlap, and the smaller wins: ", some_of(lost, 5),
                    "; to keep both, make them regions in dataset.json"));
}

ScanPlace place_for(const Contours& contours, const ScanPlace* scan) {
  if (scan != nullptr) {
    require(scan->frame_of_reference.empty() || contours.frame_of_reference.empty() ||
                scan->frame_of_reference == contours.frame_of_reference ||
                (!scan->series.empty() &&
                 std::ranges::count(contours.series, scan->series.front().uid) > 0),
            contours.file.string(),
            ": was drawn in another frame of reference than its scan's; pair it with the scan that "
            "it was drawn on");
    return *scan;
  }
  const std::optional<ScanPlace> own = contours.own_place();
  if (!own)
    fail(contours.file.string(),
         ": has no grid of its own; give its scan too, as a manifest's image or with `convert "
         "--like`");
  return *own;
}

Mask mask_of(const Contours& contours, const Labelling& labelling, const ScanPlace& scan) {
  const std::string file = contours.file;
  Mask mask{{scan.space, scan.grid}, file, {}, {}, contours.description};
  mask.is_picture = scan.is_picture;
  const bool has_labels = !labelling.labels.empty();
  const std::vector<RegionPlan> targets =
      has_labels ? paintable(labelling) : numbered_structures(contours);
  Memberships found(scan.grid.extent, targets.size());
  std::vector<std::string> names;
  std::vector<std::size_t> used;
  std::vector<const Drawn*> drawn_as(targets.size());
  for (const Drawn& drawn : contours.structures) {
    const std::vector<std::size_t> own =
        has_labels ? targets_of(drawn.name, targets, labelling) : std::vector{names.size()};
    if (own.size() > 1 && labelling.regions.empty())
      fail(file, ": its structure \"", drawn.name, "\" fits both \"", targets[own[0]].name,
           "\" and \"", targets[own[1]].name,
           R"("; make the patterns under "structures" in dataset.json narrower)");
    for (const std::size_t target : own) {
      found.add(contours, names.size(), target, scan);
      if (drawn_as[target] == nullptr || !drawn.is_blank) drawn_as[target] = &drawn;
    }
    if (!own.empty()) used.push_back(names.size());
    if (drawn.has_garbled_name)
      mask.doubts.push_back(doubt_about(
          file, Doubt::odd_contours, "the name of its structure ", drawn.number,
          " is not in the character set that it names, and is taken to be \"", drawn.name, '"'));
    names.push_back(drawn.name);
  }
  append(mask.doubts, contours.doubts(used, scan));
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const std::string& name = targets[i].name;
    const bool is_optional = targets[i].painted == labelling.ignored ||
                             std::ranges::count(labelling.optional_structures, name) > 0;
    if (std::ranges::count(labelling.undrawn_structures, name) > 0 &&
        (drawn_as[i] == nullptr || drawn_as[i]->is_blank)) {
      mask.undrawn.push_back(name);
    } else if (drawn_as[i] == nullptr) {
      require(
          is_optional, file, ": has no structure for \"", name, "\", only ",
          names.empty() ? "none" : some_of(names, 30),
          R"(; in dataset.json, add its name under "structures", or list the label under "optional_structures" if a case may be without it, or under "undrawn_structures" if it may not have been drawn)");
    } else if (found.sizes[i] == 0 && !contours.lists_absent_ones &&
               !(drawn_as[i]->is_blank &&
                 (is_optional || contours.description.starts_with(prediction_stamp)))) {
      mask.doubts.push_back(doubt_about(
          file, is_optional ? Doubt::odd_contours : Doubt::empty_structure, "its structure \"",
          drawn_as[i]->name,
          drawn_as[i]->is_blank ? "\" has nothing drawn" : "\" holds no voxel of the scan",
          ", so the case is without it",
          is_optional ? "" : R"(; draw it, or list its label under "optional_structures")"));
    }
  }
  paint(mask, std::move(found), targets, labelling);
  return mask;
}

class ContourFiles final : public MaskFormat {
 public:
  ContourFiles(const char* ending, decltype(write_seg)* writer)
      : ending_(ending), writer_(writer) {}

 private:
  bool holds(const Path& file) const override {
    return !ArrayName::of(file) && (contours_at(file) || is_structure_folder(file));
  }

  Mask read(const Path& file, const Labelling& labelling, const ScanPlace* scan,
            const Reading& reading) const override {
    const auto contours = holds(file) ? structures_at(file, reading) : read_contours(file);
    return mask_of(*contours, labelling, place_for(*contours, scan));
  }

  const char* ending() const override { return ending_; }

  void check_writable(const ScanPlace& scan, const Path& source) const override {
    require(!scan.is_picture, source.string(), ": is a 2-D image, and a ", ending_,
            " file is written only for a volume; give --format png or nifti");
    require(!scan.series.empty(), source.string(), ": is not DICOM, so a ", ending_,
            " file has no images to refer to; give the scan's DICOM series, or --format nifti");
  }

  void write(const Path& file, Volume<std::uint16_t> values, const Labelling& labelling,
             const ScanPlace& scan, const std::string& stamp) const override {
    std::vector<Outlined> structures;
    for (const RegionPlan& region : labelling.scored()) {
      structures.push_back({region.name, static_cast<int>(structures.size()) + 1, region.values});
      if (const auto given = labelling.structure_tags.find(region.name);
          given != labelling.structure_tags.end())
        structures.back().tags = given->second;
    }
    writer_(file, values, structures, scan, sealed_stamp(stamp, source_checksum(scan)));
  }

  std::string stamp_of(const Path& file) const override try {
    return without_seal(read_contours(file)->description);
  } catch (const Error&) {
    return "";
  }

  bool is_current(const Path& file, const ScanPlace& scan) const override {
    return read_contours(file)->description == sealed_stamp(stamp_of(file), source_checksum(scan));
  }

  const char* ending_;
  decltype(write_seg)* writer_;
};

}  // namespace

std::vector<RegionPlan> numbered_structures(const Contours& contours) {
  std::vector<RegionPlan> targets;
  for (const Drawn& drawn : contours.structures) {
    const bool fits = std::ranges::all_of(
        contours.structures, [](int number) { return number > 0 && number <= max_label_value; },
        &Drawn::number);
    const int value = fits ? drawn.number : static_cast<int>(targets.size()) + 1;
    targets.push_back({drawn.name, {value}, value});
  }
  return targets;
}

const MaskFormat& dicom_segmentations() {
  static const ContourFiles format(".seg.dcm", write_seg);
  return format;
}

const MaskFormat& dicom_structure_sets() {
  static const ContourFiles format(".rtstruct.dcm", write_rtstruct);
  return format;
}

}  // namespace voxtrain
