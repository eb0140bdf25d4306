#include "voxtrain/dataset/layout.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "voxtrain/base/table.hpp"
#include "voxtrain/cases/mask_format.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "voxtrain/dicom/contours.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/image/pictures.hpp"

namespace voxtrain {
namespace {

std::string channel_suffix(std::size_t channel) {
  return '_' + zero_padded(static_cast<std::int64_t>(channel), 4);
}

/// Takes the files of case `name` out of `images`.
std::vector<Path> take_channels(std::map<std::string, Path>& images, const std::string& name) {
  std::vector<Path> files;
  while (auto found = images.extract(name + channel_suffix(files.size())))
    files.push_back(found.mapped());
  return files;
}

/// Whether it is a folder with DICOM images of its own.
bool is_one_series(const Path& input) {
  return std::filesystem::is_directory(input) &&
         std::ranges::any_of(list_folder(input), [](const Path& entry) {
           return !std::filesystem::is_directory(entry) && holds_dicom(entry);
         });
}

bool may_be_in_colour(const Path& file) { return picture_stem(file) || is_named_as_tiff(file); }

/// This reads it, so it is for a file or two of a folder.
bool is_in_colour(const Path& file) try {
  return may_be_in_colour(file) && read_scan(file).channels.size() == 3;
} catch (const Error&) {
  return false;  // its case will say what is wrong
}

bool has_second_channels(const std::map<std::string, Path>& files) {
  return std::ranges::any_of(
      files, [](const auto& entry) { return entry.first.ends_with(channel_suffix(1)); });
}

/// Whether a file alone may have all of a case's `channels`. A picture has its colours, unless
/// other cases' channels `lie_apart`.
bool has_all_channels(const Path& file, std::size_t channels, bool lie_apart) {
  return std::cmp_equal(peek_nifti(file).channels, channels) ||
         (channels == 3 && !lie_apart && may_be_in_colour(file));
}

/// Whether `files` are named as nnU-Net names channels. One file of a folder may end in _0001
/// simply because it is case 1, so all must fit.
bool has_channel_suffixes(const std::map<std::string, Path>& files, int channels) {
  std::map<std::string, int> counts;
  for (const auto& [stem, file] : files) {
    const auto name = without_channel(stem);
    if (!name) return false;
    ++counts[*name];
  }
  const Path& first = files.begin()->second;
  if (channels > 1 && (channels != 3 || !may_be_in_colour(first)))
    return peek_nifti(first).channels <= 1;
  if (channels == 3 && files.size() <= 3 && counts.size() == 1 && !is_in_colour(first) &&
      files.begin()->first.ends_with(channel_suffix(0)))
    return true;
  const bool all_start_at_zero = std::ranges::all_of(
      counts, [&](const auto& entry) { return files.contains(entry.first + channel_suffix(0)); });
  return all_start_at_zero && (counts.size() > 1 || files.size() == 1);
}

/// Whether an entry of a folder that is not taken for a scan could be one, or hold some.
bool may_be_a_scan(const Path& entry) {
  if (std::filesystem::is_directory(entry))
    return entry.filename() != "probabilities" && entry.filename() != "uncertainty" &&
           !std::filesystem::is_empty(entry);
  const std::string ending = lower_case(entry.extension().string());
  constexpr std::array notes_and_parts{".json", ".txt", ".csv",  ".tsv",  ".md",  ".html", ".xml",
                                       ".pdf",  ".log", ".pkl",  ".db",   ".ini", ".xlsx", ".raw",
                                       ".zraw", ".mat", ".bval", ".bvec", ".py",  ".sh"};
  return std::ranges::count(notes_and_parts, ending) == 0 &&
         !lower_case(entry.filename().string()).ends_with(".raw.gz");
}

void warn_of_unread(const Path& folder, const std::vector<std::string>& names, const char* why,
                    Doubts& doubts) {
  if (!names.empty())
    doubts.push_back(doubt_about(folder, Doubt::unread_files, "passed over ", some_of(names, 100),
                                 ", as ", why));
}

/// Masks that were predicted into a folder of scans are not scans.
void drop_predictions(std::map<std::string, Path>& files, const Path& folder, Doubts& doubts) {
  std::vector<std::string> dropped;
  std::erase_if(files, [&](const auto& entry) {
    const auto& [stem, file] = entry;
    const bool is_ours = files.contains(stem + channel_suffix(0)) &&
                         peek_nifti(file).description.starts_with(prediction_stamp);
    if (is_ours) dropped.push_back(file.filename());
    return is_ours;
  });
  warn_of_unread(folder, dropped, "masks that voxtrain predicted", doubts);
}

}  // namespace

std::optional<std::string> without_channel(const std::string& stem) {
  const std::size_t cut = stem.rfind("_00");
  const bool numbered = cut != std::string::npos && cut > 0 && cut + 5 == stem.size() &&
                        std::isdigit(stem[cut + 3]) != 0 && std::isdigit(stem[cut + 4]) != 0;
  return numbered ? std::optional(stem.substr(0, cut)) : std::nullopt;
}

Path path_from(std::string text, const Path& folder) {
  std::ranges::replace(text, '\\', '/');
  // ".." is left alone, since it may follow a link.
  Path path = folder;
  for (const Path& part : Path(trimmed(text))) {
    if (part != "." && !part.empty()) path /= part;
  }
  return path;
}

bool is_case_name(const std::string& name) {
  constexpr std::size_t longest = 230;  // with its endings, within a file name's 255 bytes
  return !name.empty() && !name.starts_with('.') && name.size() <= longest &&
         name.find_first_of(std::string("/\0", 2)) == std::string::npos;
}

void drop_duplicates(Dataset& dataset, const Path& source) {
  std::map<std::string, int> counts;
  for (const CaseFiles& files : dataset.cases) ++counts[files.name];
  std::erase_if(dataset.cases, [&](const CaseFiles& files) { return counts[files.name] > 1; });
  for (const auto& [name, count] : counts) {
    if (count > 1)
      dataset.problems.push_back(
          concat(name, ": ", source.string(), " has ", count,
                 " cases of this name; remove the duplicates, or give each its own name"));
  }
}

std::optional<std::string> case_stem(const Path& file) {
  const auto array = ArrayName::of(file);
  if (!array) return scan_stem(file) ? scan_stem(file) : picture_stem(file);
  // Padded, so that cases in the order of their names are in that of the file.
  return array->file.stem().string() +
         (array->entry ? '_' + zero_padded(static_cast<std::int64_t>(*array->entry), 6) : "");
}

std::string series_case_name(const Path& folder) {
  const std::string name =
      path_from(std::filesystem::absolute(folder).lexically_normal(), {}).filename();
  constexpr std::array common{"image",  "images", "img",      "dicom",
                              "dicoms", "dcm",    "dicomobj", "files"};
  const bool is_common = std::ranges::count(common, lower_case(name)) > 0 && is_one_series(folder);
  return is_common ? concat(name, '-', series_mark(folder)) : name;
}

namespace {

std::optional<std::string> contours_stem(const Path& file) {
  if (!contours_at(file)) return std::nullopt;
  std::string name = file.filename();
  for (const std::string_view ending : {".dcm", ".seg", ".rtstruct"}) {
    if (lower_case(name).ends_with(ending)) name.resize(name.size() - ending.size());
  }
  return name;
}

/// Whether it is one of our contour files, beside the same prediction in a format that comes first.
bool repeats_a_prediction(const Path& file, const std::string& stem) {
  const MaskFormat& contours = dicom_segmentations();
  for (const MaskFormat* format : {&label_volumes(), &contours}) {
    const Path other = file.parent_path() / (stem + format->ending());
    if (other == file) return false;
    if (!std::filesystem::exists(other)) continue;
    const std::string stamp = contours.stamp_of(file);
    return stamp.starts_with(prediction_stamp) && stamp == format->stamp_of(other);
  }
  return false;
}

std::map<std::string, Path> find_files(const Path& folder, bool are_masks, Doubts& doubts,
                                       Dataset* dataset) {
  std::map<std::string, Path> volumes;
  const auto is_preferred = [&](const std::string& stem, const Path& file) {
    return dataset != nullptr && file.filename() == stem + dataset->file_ending;
  };
  const std::vector<Path> entries = list_folder(folder);
  // Beside scans, pictures are previews; and beside either, arrays are such as nnU-Net's
  // probabilities.
  const bool has_scans = std::ranges::any_of(
      entries, [](const Path& file) { return scan_stem(file) || holds_dicom(file); });
  const auto is_array = [](const Path& file) { return ArrayName::of(file).has_value(); };
  const bool has_pictures = !has_scans && std::ranges::any_of(entries, [](const Path& file) {
    return picture_stem(file).has_value();
  });
  const auto stem_without_scans = [&](const Path& file) {
    return has_pictures && is_array(file) ? std::nullopt : case_stem(file);
  };
  std::vector<Path> others;
  for (const Path& file : entries) {
    std::optional<std::string> stem = has_scans ? scan_stem(file) : stem_without_scans(file);
    if (!stem && are_masks) {
      stem = contours_stem(file);
      if (stem && repeats_a_prediction(file, *stem)) continue;
    }
    if (!stem && std::filesystem::is_directory(file) && holds_dicom(file))
      stem = series_case_name(file);
    if (!stem || is_nifti_voxel_file(file)) {
      others.push_back(file);
      continue;
    }
    const auto [first, is_new] = volumes.emplace(*stem, file);
    if (is_preferred(*stem, file)) first->second = file;
    if (is_new || is_preferred(*stem, first->second)) continue;
    const std::string clash =
        concat(file.string(), ": has the same case name as ", first->second.filename().string(),
               "; remove or rename one of them");
    if (dataset == nullptr) fail(clash);
    dataset->problems.push_back(without_channel(*stem).value_or(*stem) + ": " + clash);
  }
  std::vector<std::string> unread;
  for (const Path& file : others) {
    const bool has_its_header = volumes.contains(scan_stem(file).value_or(""));
    if (!has_its_header && may_be_a_scan(file)) unread.push_back(file.filename());
  }
  require(!volumes.empty(), folder.string(),
          ": has no NIfTI, NRRD or MetaImage files, no pictures, and no folders of DICOM files",
          unread.empty() ? "; check the path"
                         : concat(", only ", some_of(unread), "; list scans in a manifest"));
  warn_of_unread(folder, unread,
                 "neither scans that voxtrain reads nor folders of DICOM; convert them, or list "
                 "them in a manifest",
                 doubts);
  for (const auto& [stem, file] : volumes) {
    const std::string text = name_as_utf8(stem);
    require(text == stem || !volumes.contains(text), file.string(),
            ": has the name of another case, in another encoding; rename one of them");
  }
  return volumes;
}

}  // namespace

std::map<std::string, Path> find_volumes(const Path& folder, Doubts& doubts, Dataset* dataset) {
  return find_files(folder, false, doubts, dataset);
}

std::map<std::string, Path> find_masks(const Path& folder, Doubts& doubts, Dataset* dataset) {
  return find_files(folder, true, doubts, dataset);
}

void pair_files(const Path& folder, Dataset& dataset) {
  std::map<std::string, Path> images = find_volumes(folder / "imagesTr", dataset.doubts, &dataset);
  drop_predictions(images, folder / "imagesTr", dataset.doubts);
  std::map<std::string, Path> masks;
  const auto has_image = [&](const std::string& name) {
    return images.contains(name) || images.contains(name + channel_suffix(0));
  };
  const auto listed = find_masks(folder / "labelsTr", dataset.doubts, &dataset);
  for (const auto& [stem, file] : listed) {
    const std::string bare = stem.substr(0, stem.rfind(".seg"));  // as 3D Slicer names them
    masks[stem == bare + ".seg" && !has_image(stem) && !listed.contains(bare) ? bare : stem] = file;
  }
  std::set<std::string> ambiguous;
  for (const std::string& problem : dataset.problems)
    ambiguous.insert(problem.substr(0, problem.find(": ")));
  const std::size_t channels = dataset.channels.size();
  const bool lie_apart = has_second_channels(images);
  for (const auto& [name, mask] : masks) {
    std::vector<Path> files;
    if (auto whole = images.extract(name)) {
      files = {whole.mapped()};
      if (!masks.contains(name + channel_suffix(0)) && !take_channels(images, name).empty()) {
        dataset.problems.push_back(concat(name, ": ", files.front().string(), " and ", name,
                                          channel_suffix(0),
                                          " could each be its image; remove one of them"));
        continue;
      }
    } else if (files = take_channels(images, name);
               files.size() != channels &&
               !(files.size() == 1 && has_all_channels(files.front(), channels, lie_apart))) {
      dataset.problems.push_back(
          files.size() < channels
              ? concat(name, ": ", (folder / "imagesTr" / name).string(),
                       channel_suffix(files.size()),
                       dataset.file_ending.empty() ? ".nii.gz" : dataset.file_ending,
                       " is missing; add it, or remove the case's other files")
              : concat(name, ": has ", files.size(), " channel files, but dataset.json names ",
                       channels, "; correct one or the other"));
      for (std::size_t channel = 0; channel < 100; ++channel)
        images.erase(name + channel_suffix(channel));
      continue;
    }
    if (!ambiguous.contains(name) && !ambiguous.contains(without_channel(name).value_or(name)))
      dataset.cases.push_back({name, files, mask});
  }
  std::map<std::string, Path> unpaired;
  for (const auto& [stem, file] : images)
    unpaired.emplace(without_channel(stem).value_or(stem), file);
  for (const auto& [name, file] : unpaired) {
    dataset.problems.push_back(
        concat(name, ": ", file.string(),
               " has no mask in labelsTr; add one, or move the image out of imagesTr"));
  }
}

void warn_of_unlisted(const Path& folder, Dataset& dataset) {
  if (!std::filesystem::is_directory(folder / "imagesTr")) return;
  std::set<Path> listed;
  for (const CaseFiles& files : dataset.cases) {
    for (const Path& image : files.images) listed.insert(image.filename());
  }
  std::vector<std::string> unlisted;
  for (const Path& file : list_folder(folder / "imagesTr")) {
    if (scan_stem(file) && !is_nifti_voxel_file(file) && !listed.contains(file.filename()))
      unlisted.push_back(file.filename());
  }
  warn_of_unread(folder / "imagesTr", unlisted, "dataset.json does not list them", dataset.doubts);
}

std::vector<CaseFiles> find_scans(const Path& input, int channels, Doubts& doubts,
                                  const Reading& reading) {
  if (ArrayName::of(input) && !std::filesystem::is_directory(input)) {
    ArrayReader arrays;
    std::vector<CaseFiles> cases;
    for (const Path& entry : entries_of(input, arrays))
      cases.push_back({case_stem(entry).value_or(""), {entry}});
    return cases;
  }
  require(std::filesystem::exists(input), input.string(),
          ": there is no such file or folder; check the path");
  if (is_manifest(input) && !std::filesystem::is_directory(input))
    return read_manifest(input, ManifestUse::predicting, reading).cases;
  std::map<std::string, Path> files;
  if (is_one_series(input)) {
    std::vector<std::string> beside;
    for (const Path& file : list_folder(input)) {
      if (scan_stem(file) && !holds_dicom(file)) beside.push_back(file.filename());
    }
    warn_of_unread(input, beside, "the folder is one DICOM series; give them on their own", doubts);
    return {{series_case_name(input), {input}}};
  }
  if (std::filesystem::is_directory(input)) {
    files = find_volumes(input, doubts);
    drop_predictions(files, input, doubts);
  } else {
    const std::string stem = case_stem(input).value_or(input.stem());
    files = {{stem, input}};
    // One channel's file stands for its case.
    if (const auto name = without_channel(stem);
        name && channels > 1 && peek_nifti(input).channels <= 1 && !is_in_colour(input)) {
      Doubts of_other_cases;
      files = find_volumes(std::filesystem::absolute(input).parent_path(), of_other_cases);
      std::erase_if(files, [&](const auto& entry) { return without_channel(entry.first) != name; });
      // Grey pictures that are merely numbered.
      if (has_all_channels(input, channels, false) &&
          (files.empty() || !has_channel_suffixes(files, channels)))
        files = {{stem, input}};
    }
  }

  std::vector<CaseFiles> cases;
  if (!has_channel_suffixes(files, channels)) {
    for (const auto& [stem, file] : files) cases.push_back({stem, {file}});
    return cases;
  }
  const bool lie_apart = has_second_channels(files);
  while (!files.empty()) {
    const auto [stem, file] = *files.begin();
    const std::string name = without_channel(stem).value_or(stem);
    cases.push_back({name, take_channels(files, name)});
    const std::vector<Path>& own = cases.back().images;
    require(channels > 0 || !own.empty(), file.string(),
            ": follows a channel that is missing; add that");
    require(channels == 0 || std::ssize(own) == channels ||
                (own.size() == 1 && has_all_channels(file, channels, lie_apart)),
            file.string(), ": the model needs ", counted(channels, "channel"), ", in files from ",
            name, channel_suffix(0), " to ", name, channel_suffix(channels - 1),
            "; add or remove files to match");
  }
  return cases;
}

}  // namespace voxtrain
