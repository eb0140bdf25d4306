#include "voxtrain/dataset/folders.hpp"

#include <algorithm>

#include "channel_files.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/dicom/series.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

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

FilesByName find_files(const Path& folder, bool are_masks, Doubts& doubts, Dataset* dataset) {
  FilesByName volumes;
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
  // Among masks that are files, a folder is more likely to hold old ones than to be one.
  if (are_masks && volumes.empty())
    std::erase_if(others, [&](const Path& entry) {
      return may_be_a_scan(entry) && is_structure_folder(entry) &&
             volumes.emplace(entry.filename(), entry).second;
    });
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

FilesByName find_volumes(const Path& folder, Doubts& doubts, Dataset* dataset) {
  return find_files(folder, false, doubts, dataset);
}

FilesByName find_masks(const Path& folder, Doubts& doubts, Dataset* dataset) {
  return find_files(folder, true, doubts, dataset);
}

void drop_predictions(FilesByName& files, const Path& folder, Doubts& doubts) {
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

void warn_of_unread(const Path& folder, const std::vector<std::string>& names, const char* why,
                    Doubts& doubts) {
  if (!names.empty())
    doubts.push_back(doubt_about(folder, Doubt::unread_files, "passed over ", some_of(names, 100),
                                 ", as ", why));
}

}  // namespace voxtrain
