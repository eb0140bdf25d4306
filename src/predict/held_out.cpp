#include <algorithm>
#include <map>

#include "intake.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cases/visit_cases.hpp"

namespace voxtrain {
namespace {

struct Wanted {
  CaseIdentity identity;
  std::size_t ensemble = 0;
};

/// Collective. 0 for a scan that cannot be read.
std::vector<std::uint64_t> hashes_of(Cluster& cluster, const std::vector<CaseFiles>& cases,
                                     const Ensemble& ensemble, const PredictOptions& options) {
  const Intake intake(ensemble, options, std::nullopt);
  std::vector<std::uint64_t> mine;
  visit_cases(cluster, "recognising", cases, [&](std::size_t index) {
    mine.push_back(0);
    mine.back() = intake.voxels_hash(cases[index]);
  });
  return cluster.gather(mine);
}

}  // namespace

std::vector<std::vector<CaseFiles>> deal_cases(Cluster& cluster,
                                               const std::vector<CaseFiles>& cases,
                                               std::span<const Ensemble> ensembles,
                                               const PredictOptions& options) {
  std::vector<std::vector<CaseFiles>> dealt(ensembles.size());
  if (!ensembles.front().cases) {
    std::ranges::fill(dealt, cases);
    return dealt;
  }
  std::map<std::string, Wanted> wanted;
  for (std::size_t i = 0; i < ensembles.size(); ++i) {
    for (const CaseIdentity& own : ensembles[i].cases.value_or(std::vector<CaseIdentity>()))
      require<SharedError>(wanted.emplace(own.name, Wanted{own, i}).second,
                           "two of the runs hold out ", own.name, "; give one run for each fold");
  }
  const std::size_t all = wanted.size();
  std::vector<CaseFiles> strangers;
  for (const CaseFiles& files : cases) {
    const auto found = wanted.extract(files.name);
    (found ? dealt[found.mapped().ensemble] : strangers).push_back(files);
  }

  if (std::ranges::any_of(wanted,
                          [](const auto& entry) { return entry.second.identity.voxels != 0; })) {
    for (std::size_t i = 0;
         const std::uint64_t hash : hashes_of(cluster, strangers, ensembles.front(), options)) {
      const CaseFiles& files = strangers[i++];
      const auto found = std::ranges::find_if(wanted, [&](const auto& entry) {
        return relation_of({files.name, hash}, entry.second.identity) == Relation::renamed;
      });
      if (found != wanted.end()) dealt[wanted.extract(found).mapped().ensemble].push_back(files);
    }
  }
  require<SharedError>(
      wanted.size() < all, options.input.string(),
      ": has none of the run's validation cases; give the folder that the store was packed from");
  if (!wanted.empty())
    note(options.input.string(), " lacks ", wanted.size(), " of the ", all,
         " held-out cases, such as ", wanted.begin()->first);
  return dealt;
}

}  // namespace voxtrain
