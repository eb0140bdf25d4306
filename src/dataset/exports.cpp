#include "voxtrain/dataset/exports.hpp"

#include <map>

#include "voxtrain/base/random.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {
namespace {

using Study = std::vector<const ExportedSeries*>;

bool suits(const ExportedSeries& series, const std::string& channel) {
  const std::map<std::string, std::string> modalities{{"ct", "ct"}, {"suv", "pt"}, {"pet", "pt"},
                                                      {"pt", "pt"}, {"mr", "mr"},  {"mri", "mr"}};
  const auto known = modalities.find(lower_case(channel));
  if (known != modalities.end()) return lower_case(series.modality) == known->second;
  if (series.is_picture && lower_case(series.modality) == lower_case(channel)) return true;
  return lower_case(series.description).find(lower_case(channel)) != std::string::npos;
}

/// A dataset has volumes or pictures, not both. Beside volumes, a picture needs a channel that asks
/// for it.
std::vector<ExportedSeries> of_one_kind(std::vector<ExportedSeries> all,
                                        const std::vector<std::string>& channels, Doubts& doubts) {
  if (std::ranges::all_of(all, &ExportedSeries::is_picture)) return all;
  const auto is_asked_for = [&](const ExportedSeries& series) {
    return channels.size() == 1 && !channels[0].empty() && suits(series, channels[0]);
  };
  const bool wants_pictures =
      std::ranges::any_of(all, is_asked_for) && std::ranges::all_of(all, [&](const auto& series) {
        return series.is_picture || !is_asked_for(series);
      });
  std::map<std::string, int> left_out;
  std::erase_if(all, [&](const ExportedSeries& series) {
    if (series.is_picture && channels.empty()) ++left_out[series.modality];
    return wants_pictures ? !is_asked_for(series) : series.is_picture;
  });
  for (const char* screenshots : {"", "OT", "SC", "DOC"}) left_out.erase(screenshots);
  for (const auto& [modality, count] : left_out)
    doubts.push_back(doubt_of({}, Doubt::unread_files, "the volumes are listed without ",
                              counted(count, modality + " picture"),
                              "; list those with --channel-names ", modality));
  return all;
}

bool is_drawn_on(const ExportedSeries* series) {
  return std::ranges::any_of(series->contours, &ExportedContours::is_drawn_on_it);
}

/// A series for each channel, or none at all.
Study choose_channels(const Study& study, const std::vector<std::string>& channels,
                      Doubts& doubts) {
  Study chosen;
  for (const std::string& channel : channels) {
    Study fitting;
    std::ranges::copy_if(study, std::back_inserter(fitting),
                         [&](const ExportedSeries* series) { return suits(*series, channel); });
    const auto is_of_another_modality = [&](const ExportedSeries* series) {
      return series->modality != fitting.front()->modality;
    };
    if (std::ranges::any_of(fitting, is_drawn_on) &&
        std::ranges::none_of(fitting, is_of_another_modality))
      std::erase_if(fitting, std::not_fn(is_drawn_on));
    if (fitting.size() != 1) {
      doubts.push_back(doubt_about(study.front()->path, Doubt::unread_files,
                                   "is left out, as its frame of reference has ", fitting.size(),
                                   " series for the channel ", channel,
                                   "; give it a row of a manifest by hand"));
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

/// The series of each case, by channel.
std::vector<Study> cases_of(const std::vector<ExportedSeries>& all,
                            const std::vector<std::string>& channels, Doubts& doubts) {
  std::map<std::pair<int, int>, Study> studies;
  for (int serial = 0; const ExportedSeries& series : all)
    studies[{series.patient, channels.empty() ? serial++ : series.frame_of_reference}].push_back(
        &series);
  std::vector<Study> cases;
  for (const auto& [key, study] : studies) {
    Study chosen = channels.empty() ? study : choose_channels(study, channels, doubts);
    if (!chosen.empty()) cases.push_back(std::move(chosen));
  }
  return cases;
}

/// One series may hold several volumes.
std::string new_name(const std::string& mark, std::map<std::string, int>& uses) {
  const int use = ++uses[mark];
  return concat("series-", mark, use > 1 ? concat('-', use) : "");
}

/// Which of a folder's cases have a series' files.
std::set<std::size_t> owners_of(const ExportedSeries& series,
                                const std::map<Path, std::size_t>& cases) {
  std::set<std::size_t> owners;
  for (Path folder : series.folders) {
    while (!cases.contains(folder / "") && folder.has_relative_path())
      folder = folder.parent_path();
    if (const auto found = cases.find(folder / ""); found != cases.end())
      owners.insert(found->second);
  }
  return owners;
}

}  // namespace

std::string manifest_for(const std::vector<ExportedSeries>& all,
                         const std::vector<std::string>& channels, const Path& folder,
                         const GroupKey& key, Doubts& doubts) {
  std::string text = "case,";
  for (std::size_t i = 0; i < std::max<std::size_t>(channels.size(), 1); ++i)
    text += channels.size() > 1 ? concat("image_", i, ',') : "image,";
  text += "mask,group,modality,description,structures\n";

  std::map<std::string, int> uses;
  const std::vector<ExportedSeries> listed = of_one_kind(all, channels, doubts);
  for (const Study& chosen : cases_of(listed, channels, doubts)) {
    const ExportedSeries& first = *chosen.front();
    std::vector<ExportedContours> masks = contours_of(chosen);
    if (masks.empty()) masks.emplace_back();
    const std::string patient =
        concat("patient-", std::hex, key.hash(Random(0).fork(first.patient_id).bits()));
    for (const ExportedContours& mask : masks) {
      text +=
          new_name(first.mark + (masks.size() > 1 ? '-' + mask.mark.substr(0, 6) : ""), uses) + ',';
      std::vector<std::string> modalities;
      for (const ExportedSeries* series : chosen) {
        text += path_cell(series->path, folder) + ',';
        modalities.push_back(series->modality);
      }
      text +=
          concat(path_cell(mask.file, folder), ',', patient, ',', csv_text(join(modalities, " ")),
                 ',', csv_text(first.description), ',', csv_text(join(mask.names, " | ")), '\n');
    }
  }
  return text;
}

void expand_exports(std::vector<CaseFiles>& cases, const Path& input,
                    const std::vector<ChannelPlan>& channels, Doubts& doubts) {
  std::map<Path, std::size_t> folders;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::vector<Path>& images = cases[i].images;
    if (images.size() == 1 && std::filesystem::is_directory(images.front()))
      folders[images.front() / ""] = i;
  }
  if (folders.empty() || !std::filesystem::is_directory(input)) return;
  Doubts left_out;  // which only matter if the folder does turn out to be an export
  std::vector<std::string> names;
  for (const ChannelPlan& channel : channels) names.push_back(channel.name);
  std::vector<ExportedSeries> all =
      of_one_kind(list_export(input, std::nullopt, left_out), names, left_out);
  // A picture's colours are not series.
  if (!all.empty() && all.front().is_picture && names.size() == 3) names = {""};
  std::vector<int> volumes(cases.size());
  for (const ExportedSeries& series : all) {
    for (const std::size_t owner : owners_of(series, folders)) ++volumes[owner];
  }
  std::erase_if(all, [&](const ExportedSeries& series) {
    const std::set<std::size_t> owners = owners_of(series, folders);
    return owners.empty() || (owners.size() == 1 && volumes[*owners.begin()] == 1 &&
                              channels.size() == 1 && !series.is_picture);
  });

  // A lone channel whose name says nothing of these series takes whichever a study has.
  if (names.size() == 1 && std::ranges::none_of(all, [&](const ExportedSeries& series) {
        return suits(series, names[0]);
      }))
    names[0].clear();
  std::map<std::string, int> uses;
  std::set<std::size_t> replaced;
  std::vector<CaseFiles> found;
  for (const Study& chosen : cases_of(all, names, left_out)) {
    CaseFiles& files = found.emplace_back(CaseFiles{new_name(chosen.front()->mark, uses)});
    for (const ExportedSeries* series : chosen) {
      files.images.push_back(series->path);
      replaced.merge(owners_of(*series, folders));
    }
  }
  if (found.empty()) return;
  std::ranges::move(left_out, std::back_inserter(doubts));
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (!replaced.contains(i)) found.push_back(std::move(cases[i]));
  }
  std::ranges::sort(found, {}, &CaseFiles::name);
  cases = std::move(found);
}

}  // namespace voxtrain
