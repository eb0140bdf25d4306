#include "lesion_files.hpp"

#include <algorithm>
#include <cstddef>
#include "voxtrain/scores/lesion_scores.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {

template <>
h5::Id h5::type_of<Lesion>() {
  return compound(sizeof(Lesion),
                  {{"case", offsetof(Lesion, case_index), type_of<std::int64_t>},
                   {"label", offsetof(Lesion, label), type_of<std::int64_t>},
                   {"voxels", offsetof(Lesion, voxels), type_of<std::int64_t>},
                   {"shared", offsetof(Lesion, shared), type_of<std::int64_t>},
                   {"largest_match", offsetof(Lesion, largest_match), type_of<std::int64_t>},
                   {"voxel_volume", offsetof(Lesion, voxel_volume), type_of<double>},
                   {"centre", offsetof(Lesion, centre), type_of<float>, 3},
                   {"is_predicted", offsetof(Lesion, is_predicted), type_of<std::int32_t>}});
}

void write_lesions(h5::File& file, const std::string& name, const std::vector<Lesion>& lesions) {
  file.write(name, lesions,
             {.description = "Each 26-connected piece of each label, in either mask"});
}

std::vector<Lesion> read_lesions(const h5::File& file, const std::string& name) {
  return read_if_there<Lesion>(file, name);
}

void write_lesion_table(h5::File& file, const std::string& group, const Scores& scores) {
  if (!scores.lesions) return;
  write_lesions(file, group + "/table", *scores.lesions);
  const std::vector<std::int64_t> shown(scores.lesion_labels.begin(), scores.lesion_labels.end());
  file.write(group + "/label", shown,
             {.description = "The labels whose lesions are scored, as rows of ../label"});
  if (shown.empty()) return;
  std::vector<LesionLine> lines = lesion_lines(scores);
  std::erase_if(lines, [](const LesionLine& line) { return !line.size.empty(); });
  for (std::size_t i = 0; i < lesion_metrics.size(); ++i) {
    std::vector<Estimate> estimates;
    for (const LesionLine& line : lines) estimates.push_back(line.scores[i]);
    write_estimates(file, concat(group, '/', lesion_metrics[i].key), estimates,
                    "Of each of those labels, over all its lesions", "");
  }
}

void read_lesion_table(const h5::File& file, const std::string& group, Scores& scores) {
  if (!file.has(group)) return;
  const std::vector<Lesion> lesions = read_lesions(file, group + "/table");
  const auto shown = file.read<std::int64_t>(group + "/label");
  const auto is_label = [&](std::int64_t label) {
    return label >= 0 && label < std::ssize(scores.labels);
  };
  const auto is_sound = [&](const Lesion& lesion) {
    return lesion.case_index >= 0 && lesion.case_index < std::ssize(scores.cases) &&
           is_label(lesion.label) && (lesion.is_predicted == 0 || lesion.is_predicted == 1);
  };
  if (!std::ranges::all_of(shown, is_label) || !std::ranges::all_of(lesions, is_sound))
    file.fail_as_damaged(group + " do not match its cases and labels");
  scores.lesions = lesions;
  scores.lesion_labels = {shown.begin(), shown.end()};
}

}  // namespace voxtrain
