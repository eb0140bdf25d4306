// What `evaluate_folder` scores against.
#include "tasks/evaluations.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dataset/folders.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/store/index.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

using CasesByName = std::map<std::string, CaseFiles>;

/// By name in UTF-8, as a table has them.
CasesByName find_references(const EvaluateOptions& options) {
  CasesByName cases;
  if (is_manifest(options.references)) {
    const Dataset listed = read_manifest(options.references, ManifestUse::scoring, options.reading);
    for (const CaseFiles& files : listed.cases) cases[name_as_utf8(files.name)] = files;
    return cases;
  }
  Doubts passed_over;
  for (const auto& [name, file] : find_masks(options.references, passed_over))
    cases[name_as_utf8(name)] = {.name = name, .mask = file};
  heed(passed_over, options.scrutiny, options.references);
  return cases;
}

}  // namespace

std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options) {
  CasesByName references = find_references(options);
  std::vector<CaseFiles> cases;
  for (const std::string& name : names) {
    auto found = references.extract(name_as_utf8(name));
    if (found.empty()) found = references.extract(name_as_utf8(name) + ".seg");  // Slicer's
    require(!found.empty(), options.predictions.string(), ": ", name,
            " has no reference of that name in ", options.references.string(),
            "; add one, or take this prediction out");
    cases.emplace_back(found.mapped()).name = name;
  }
  if (!references.empty() && !options.skip_missing) {
    fail(options.predictions.string(), ": has no prediction for ",
         counted(std::ssize(references), "reference"), ", such as ", references.begin()->first,
         "; predict them, or give --skip-missing to score the rest");
  }
  return cases;
}

std::vector<std::int32_t> groups_of(const std::vector<CaseFiles>& cases) {
  std::vector<std::uint64_t> hashes(cases.size());
  std::ranges::transform(cases, hashes.begin(), group_hash);
  return group_numbers(hashes);
}

}  // namespace voxtrain
