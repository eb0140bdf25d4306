#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/infer/folders.hpp"
#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

/// Each prediction as a case's image, and its reference as the mask.
std::vector<CaseFiles> pair_masks(const Path& predictions, const Path& references,
                                  bool skip_missing) {
  const auto predicted_files = find_volumes(predictions);
  std::map<std::string, Path> reference_files = find_volumes(references);
  std::vector<CaseFiles> cases;
  for (const auto& [name, file] : predicted_files) {
    const auto reference = reference_files.extract(name);
    require(!reference.empty(), file.string(), ": has no reference of that name in ",
            references.string(), "; add one, or move this file away");
    cases.push_back({name, {file}, reference.mapped()});
  }
  if (!reference_files.empty() && !skip_missing) {
    fail(predictions.string(), ": has no prediction for ",
         counted(std::ssize(reference_files), "reference"), ", such as ",
         reference_files.begin()->second.string(),
         "; predict them, or give --skip-missing to score the rest");
  }
  return cases;
}

}  // namespace

Scores evaluate_folders(Cluster& cluster, const Path& predictions, const Path& references,
                        bool skip_missing) {
  std::vector<CaseFiles> cases;
  cluster.on_root([&] { cases = pair_masks(predictions, references, skip_missing); });
  share_cases(cluster, cases);

  std::vector<Overlap> overlaps;
  const auto problems = visit_cases(cluster, "scoring", cases, [&](std::size_t index) {
    const CaseFiles& files = cases[index];
    const Mask predicted = read_mask(files.images.front());
    const Mask reference = read_mask(files.mask);
    check_same_grid(files.images.front(), predicted.grid, files.mask, reference.grid);
    count_overlaps(static_cast<std::int64_t>(index), predicted.values.values,
                   reference.values.values, overlaps);
  });
  require<SharedError>(problems.empty(), predictions.string(), ": has ", list_problems(problems));
  overlaps = cluster.gather(overlaps);

  std::set<int> values;
  for (const Overlap& overlap : overlaps) values.insert(static_cast<int>(overlap.label));
  std::vector<LabelPlan> labels;
  for (const int value : values) labels.push_back({.value = value});
  std::vector<std::string> names;
  for (const CaseFiles& files : cases) names.push_back(files.name);
  return {std::move(names), labels, overlaps};
}

}  // namespace voxtrain
