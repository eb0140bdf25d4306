#include "inspect_files.hpp"

#include <iomanip>

#include "voxtrain/base/log.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/dataset/exports.hpp"
#include "voxtrain/dicom/contours.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {
namespace {

using Listed = std::pair<std::string, ArrayShape>;

/// A guess: the image is the largest array, and its target an array of whole numbers that fits it.
std::string manifest_row(const Path& file, const std::vector<Listed>& all) {
  const auto weight = [](const Listed& array) {
    double count = array.second.type.empty() ? 0 : 1;
    for (const std::int64_t side : array.second.sizes) count *= static_cast<double>(side);
    const std::string name = lower_case(array.first);
    const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
    return std::pair(count, std::ranges::none_of(std::array{"mask", "label", "seg"}, is_in_name));
  };
  const Listed& image = *std::ranges::max_element(all, {}, weight);
  const std::vector<std::int64_t>& sizes = image.second.sizes;
  if (sizes.size() < 3) return "";
  const bool has_many =
      sizes.size() > 4 || (sizes.size() == 4 && sizes.front() > 4 && sizes.back() > 1);
  const auto cell = [&](const Listed& array) {
    return csv_text(concat(file.filename().string(), array.first.empty() ? "" : ":", array.first,
                           has_many ? every_entry : ""));
  };
  for (const Listed& other : all) {
    const std::vector<std::int64_t>& own = other.second.sizes;
    if (&other == &image || own.empty() || other.second.type.empty() ||
        Path(other.first).parent_path() != Path(image.first).parent_path())
      continue;
    const bool is_class = has_many && own.front() == sizes.front() &&
                          weight(other).first == static_cast<double>(own.front());
    const bool is_mask = own.size() >= 3 && std::ranges::all_of(own, [&](std::int64_t side) {
                           return std::ranges::count(sizes, side) > 0;
                         });
    if (is_class || is_mask)
      return concat("image,", is_class ? "class" : "mask", '\n', cell(image), ',', cell(other),
                    '\n');
  }
  return concat("image,mask\n", cell(image), ",\n");
}

}  // namespace

Description describe_scan(const Path& file, const Reading& reading) {
  const Scan scan = read_placed(file, reading);
  float low = std::numeric_limits<float>::quiet_NaN();
  float high = low;
  std::int64_t not_finite = 0;
  for (const Volume<float>& channel : scan.channels) {
    for (const float value : channel.values) {
      if (std::isfinite(value)) {
        low = std::fmin(low, value);
        high = std::fmax(high, value);
      } else {
        ++not_finite;
      }
    }
  }
  const std::string orientation = orientation_code(scan.space.grid());
  return {
      concat("scan:         ", file.string(), "\nvoxels:       ", show(scan.grid.extent),
             " (z, y, x), ", counted(std::ssize(scan.channels), "channel"), " of ", scan.voxel_type,
             "\nspacing:      ", show(scan.grid.spacing()), "\nstored as:    ", orientation,
             scan.modality.empty() ? "" : "\nmodality:     " + scan.modality,
             scan.units.empty() ? "" : "\nunits:        " + scan.units, "\nvalues:       ", low,
             " to ", high, not_finite > 0 ? concat(", and ", not_finite, " not finite") : "", '\n'),
      {{"kind", "scan"},
       {"extent", scan.grid.extent},
       {"channels", scan.channels.size()},
       {"spacing", scan.grid.spacing()},
       {"origin", scan.grid.origin},
       {"orientation", orientation},
       {"voxel_type", scan.voxel_type},
       {"modality", scan.modality},
       {"units", scan.units},
       {"min", low},
       {"max", high},
       {"not_finite", not_finite},
       {"warnings", lines_of(scan.doubts)}},
      scan.doubts};
}

Description describe_contours(const Path& file) {
  const auto contours = read_contours(file);
  Description description{concat("contours:     ", file.string(), '\n'),
                          {{"kind", "contours"}, {"structures", Json::array()}}};
  for (const Drawn& drawn : contours->structures) {
    description.text += concat(std::left, std::setw(14), concat("structure ", drawn.number, ':'),
                               drawn.name, drawn.is_blank ? " (nothing is drawn)\n" : "\n");
    description.json["structures"].push_back(
        {{"number", drawn.number}, {"name", drawn.name}, {"blank", drawn.is_blank}});
  }
  return description;
}

Description describe_arrays(const Path& file, ArrayReader& arrays) {
  constexpr std::size_t most_shown = 40;
  Description description{concat("arrays:       ", file.string(), '\n'),
                          {{"kind", "arrays"}, {"arrays", Json::array()}}};
  std::vector<Listed> all;
  std::vector<std::string> problems;
  for (const std::string& name : arrays.datasets_in(file)) {
    try {
      all.emplace_back(name, arrays.shape_of({file, name}));
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      continue;
    }
    const ArrayShape& shape = all.back().second;
    description.json["arrays"].push_back(
        {{"name", name}, {"shape", shape.sizes}, {"type", shape.type}, {"spacing", shape.spacing}});
    if (all.size() <= most_shown)
      description.text += concat(
          "  ", name, "  (", join(shape.sizes, ", "), ") of ",
          shape.type.empty() ? "something other than numbers" : shape.type,
          shape.spacing.empty() ? "" : concat(", at ", abridged(join(shape.spacing, " x ")), " mm"),
          '\n');
  }
  require(!all.empty(), problems.empty() ? file.string() + ": holds no array; check the path"
                                         : join(problems, "\n"));
  for (const std::string& problem : problems) warn(problem);
  if (all.size() > most_shown)
    description.text += concat("  and ", all.size() - most_shown, " more, which --json lists\n");
  const std::string row = manifest_row(file, all);
  description.json["manifest"] = row;
  if (!row.empty()) description.text += "a manifest beside it might be:\n" + row;
  return description;
}

Description describe_export(const std::vector<ExportedSeries>& all,
                            const std::vector<std::string>& channels, const Path& output,
                            Doubts doubts) {
  const std::string manifest = manifest_for(
      all, channels, output.empty() ? Path() : std::filesystem::absolute(output).parent_path(),
      GroupKey::of_user(), doubts);
  const int patients = std::ranges::max(all, {}, &ExportedSeries::patient).patient;
  Json series = Json::array();
  for (const ExportedSeries& one : all)
    series.push_back({{"path", one.path.string()},
                      {"patient", one.patient},
                      {"modality", one.modality},
                      {"number", one.number},
                      {"description", one.description},
                      {"slices", one.slices}});
  return {output.empty() ? manifest
                         : concat("wrote ", output.string(), ": ",
                                  counted(std::ranges::count(manifest, '\n') - 1, "case"), " from ",
                                  all.size(), " series of ", counted(patients, "patient"), '\n'),
          {{"kind", "export"},
           {"series", series},
           {"manifest", manifest},
           {"warnings", lines_of(doubts)}},
          doubts};
}

}  // namespace voxtrain
