#include "voxtrain/dataset/find_scans.hpp"

#include <algorithm>

#include "channel_files.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/dicom/series.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {
namespace {

std::vector<CaseFiles> entries_as_cases(const Path& array) {
  ArrayReader arrays;
  std::vector<CaseFiles> cases;
  for (const Path& entry : entries_of(array, arrays))
    cases.push_back({case_stem(entry).value_or(""), {entry}});
  return cases;
}

CaseFiles series_as_case(const Path& folder, Doubts& doubts) {
  std::vector<std::string> beside;
  for (const Path& file : list_folder(folder)) {
    if (scan_stem(file) && !holds_dicom(file)) beside.push_back(file.filename());
  }
  warn_of_unread(folder, beside, "the folder is one DICOM series; give them on their own", doubts);
  return {series_case_name(folder), {folder}};
}

/// One channel's file stands for its case.
FilesByName with_its_other_channels(const Path& file, int channels) {
  const std::string stem = case_stem(file).value_or(file.stem());
  const auto name = without_channel(stem);
  if (!name || channels <= 1 || peek_nifti(file).channels > 1 || is_in_colour(file))
    return {{stem, file}};
  Doubts of_other_cases;
  FilesByName files = find_volumes(std::filesystem::absolute(file).parent_path(), of_other_cases);
  std::erase_if(files, [&](const auto& entry) { return without_channel(entry.first) != name; });
  // Grey pictures that are merely numbered.
  if (has_all_channels(file, channels, false) &&
      (files.empty() || !has_channel_suffixes(files, channels)))
    return {{stem, file}};
  return files;
}

std::vector<CaseFiles> grouped_by_case(FilesByName files, int channels) {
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

}  // namespace

std::vector<CaseFiles> find_scans(const Path& input, int channels, Doubts& doubts,
                                  const Reading& reading) {
  if (ArrayName::of(input) && !std::filesystem::is_directory(input)) return entries_as_cases(input);
  require(std::filesystem::exists(input), input.string(),
          ": there is no such file or folder; check the path");
  if (!std::filesystem::is_directory(input))
    return is_manifest(input) ? read_manifest(input, ManifestUse::predicting, reading).cases
                              : grouped_by_case(with_its_other_channels(input, channels), channels);
  if (is_one_series(input)) return {series_as_case(input, doubts)};
  FilesByName files = find_volumes(input, doubts);
  drop_predictions(files, input, doubts);
  return grouped_by_case(std::move(files), channels);
}

}  // namespace voxtrain
