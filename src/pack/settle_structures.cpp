#include <iomanip>
#include <set>

#include "read_dataset.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/structure_names.hpp"
#include "voxtrain/cases/visit_cases.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {
namespace {

void show_fates(const std::map<std::string, int>& counts, const Labelling& labelling) {
  constexpr std::size_t most_rows = 200;
  const std::vector<RegionPlan> targets = paintable(labelling);
  std::size_t width = 10;
  for (const auto& [name, count] : counts) width = std::max(width, name.size());
  const auto row = [&](const std::string& name, const auto& count, const std::string& fate) {
    note(std::left, std::setw(static_cast<int>(width)), name, std::right, std::setw(7), count, "  ",
         fate);
  };
  row("structure", "cases", "becomes");
  std::size_t unused = 0;
  for (const auto& [name, count] : counts) {
    std::vector<std::string> fates;
    for (const std::size_t target : targets_of(name, targets, labelling))
      fates.push_back(targets[target].name);
    if (!fates.empty() || ++unused <= most_rows)
      row(name, count, fates.empty() ? "(left out)" : join(fates, ", "));
  }
  if (unused > most_rows) note("and ", unused - most_rows, " more that are left out");
}

}  // namespace

void settle_structures(Cluster& cluster, const Path& source, Dataset& dataset) {
  const auto is_a_volume = [](const CaseFiles& files) {
    return files.mask.empty() || scan_stem(files.mask) || ArrayName::of(files.mask);
  };
  if (std::ranges::all_of(dataset.cases, is_a_volume)) return;
  std::vector<std::string> names;
  // A bad file is reported later, with the rest.
  visit_cases(cluster, "finding structures", dataset.cases, [&](std::size_t index) {
    const auto contours = structures_at(dataset.cases[index].mask);
    if (!contours) return;
    std::set<std::string> own;
    for (const Drawn& drawn : contours->structures) own.insert(drawn.name);
    names.insert(names.end(), own.begin(), own.end());
  });
  std::map<std::string, int> counts;
  for (const std::string& name : cluster.gather(names)) ++counts[name];
  if (counts.empty()) return;
  if (dataset.labelling.labels.empty()) {
    require<SharedError>(std::ranges::none_of(dataset.cases, is_a_volume), source.string(),
                         ": has both contours and volumes as masks; give a --dataset-json that "
                         "names the volumes' labels");
    dataset.labelling.labels = {{"background", 0}};
    std::set<std::string> seen;
    for (const auto& [name, count] : counts) {
      // "PTV+5" and "PTV-5" are two, and "PTV_5" is another spelling of the second.
      if (seen.insert(plain_name(name) + std::string(std::ranges::count(name, '+'), '+')).second)
        dataset.labelling.labels.push_back(
            {name, static_cast<int>(dataset.labelling.labels.size())});
    }
  }
  show_fates(counts,
             dataset.sources.empty() ? dataset.labelling : dataset.sources.front().labelling);
  require<SharedError>(dataset.labelling.labels.size() <= max_classes, source.string(),
                       ": its contours have ", dataset.labelling.labels.size() - 1,
                       " names, and the limit is ", max_classes - 1,
                       R"( labels; choose some in a --dataset-json, under "structures")");
}

}  // namespace voxtrain
