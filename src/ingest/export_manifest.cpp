#include "voxtrain/ingest/export_manifest.hpp"

#include <map>

#include "voxtrain/base/table.hpp"

namespace voxtrain {
namespace {

using Study = std::vector<const ExportedSeries*>;

bool suits(const ExportedSeries& series, const std::string& channel) {
  const std::map<std::string, std::string> modalities{{"ct", "ct"}, {"suv", "pt"}, {"pet", "pt"},
                                                      {"pt", "pt"}, {"mr", "mr"},  {"mri", "mr"}};
  const auto known = modalities.find(lower_case(channel));
  if (known != modalities.end()) return lower_case(series.modality) == known->second;
  return lower_case(series.description).find(lower_case(channel)) != std::string::npos;
}

bool is_drawn_on(const ExportedSeries* series) {
  return std::ranges::any_of(series->contours, &ExportedContours::is_drawn_on_it);
}

/// A series for each channel, or none at all.
Study choose_channels(const Study& study, const std::vector<std::string>& channels,
                      Warnings& warnings) {
  Study chosen;
  for (const std::string& channel : channels) {
    Study fitting;
    std::ranges::copy_if(study, std::back_inserter(fitting),
                         [&](const ExportedSeries* series) { return suits(*series, channel); });
    if (std::ranges::any_of(fitting, is_drawn_on)) std::erase_if(fitting, std::not_fn(is_drawn_on));
    if (fitting.size() != 1) {
      warnings.push_back(concat(study.front()->path.string(),
                                ": is left out, as its frame of reference has ", fitting.size(),
                                " series for the channel ", channel, "; add its row by hand"));
      return {};
    }
    chosen.push_back(fitting.front());
  }
  return chosen;
}

/// Those drawn on the first channel, or else on the next, or else anywhere in its frame of
/// reference.
std::vector<ExportedContours> contours_of(const Study& channels) {
  const auto drawn = std::ranges::find_if(channels, is_drawn_on);
  if (drawn == channels.end()) return channels.front()->contours;
  std::vector<ExportedContours> own;
  std::ranges::copy_if((*drawn)->contours, std::back_inserter(own),
                       &ExportedContours::is_drawn_on_it);
  return own;
}

std::string path_cell(const Path& path, const Path& folder) {
  if (path.empty()) return "";
  const std::string text = folder.empty() ? std::filesystem::absolute(path).lexically_normal()
                                          : std::filesystem::proximate(path, folder);
  return csv_text(text.find_first_of("=+-@") == 0 ? "./" + text : text);
}

}  // namespace

std::string manifest_for(const std::vector<ExportedSeries>& all,
                         const std::vector<std::string>& channels, const Path& folder,
                         Warnings& warnings) {
  std::map<std::pair<int, int>, Study> studies;
  for (int serial = 0; const ExportedSeries& series : all)
    studies[{series.patient, channels.empty() ? serial++ : series.frame_of_reference}].push_back(
        &series);
  std::string text = "case,";
  for (std::size_t i = 0; i < std::max<std::size_t>(channels.size(), 1); ++i)
    text += channels.size() > 1 ? concat("image_", i, ',') : "image,";
  text += "mask,group,modality,description,structures\n";
  std::map<int, int> rows_of;
  for (const auto& [key, study] : studies) {
    const Study chosen = channels.empty() ? study : choose_channels(study, channels, warnings);
    if (chosen.empty()) continue;
    std::vector<ExportedContours> masks = contours_of(chosen);
    if (masks.empty()) masks.emplace_back();
    const std::string patient = "patient-" + zero_padded(key.first, 4);
    for (const ExportedContours& mask : masks) {
      text += concat(patient, '-', ++rows_of[key.first], ',');
      std::vector<std::string> modalities;
      for (const ExportedSeries* series : chosen) {
        text += path_cell(series->path, folder) + ',';
        modalities.push_back(series->modality);
      }
      text += concat(path_cell(mask.file, folder), ',', patient, ',',
                     csv_text(join(modalities, " ")), ',', csv_text(chosen.front()->description),
                     ',', csv_text(join(mask.names, " | ")), '\n');
    }
  }
  return text;
}

}  // namespace voxtrain
