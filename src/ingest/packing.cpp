#include "packing.hpp"

#include <algorithm>

#include "ingest_task.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/ingest/folds.hpp"

namespace voxtrain {

void reject_oversized(Cluster& cluster, const Dataset& dataset, Survey& survey,
                      const Spacing& spacing, bool is_final) {
  const std::vector<std::string> problems = cluster.from_root([&] {
    std::vector<std::string> found(dataset.cases.size());
    for (const CaseFacts& facts : survey.cases) {
      const CaseFiles& files = dataset.cases[facts.index];
      const Path& file = files.images.front();
      try {
        const CaseGeometry geometry =
            geometry_of(file, facts.extent, facts.box, facts.spacing, spacing);
        if (is_final) check_room_for(geometry, dataset.channels.size(), file);
      } catch (const Error& error) {
        found[facts.index] = concat(files.name, ": ", error.what());
      }
    }
    return found;
  });
  std::ranges::copy_if(problems, std::back_inserter(survey.problems),
                       [](const std::string& problem) { return !problem.empty(); });
  std::erase_if(survey.cases,
                [&](const CaseFacts& facts) { return !problems[facts.index].empty(); });
}

void check_problems(const Survey& survey, const PackOptions& options) {
  const std::string list = list_problems(survey.problems);
  require(!survey.cases.empty(), options.dataset.path.string(), ": has no good case, and ", list);
  require(survey.layout.labels != 1, options.dataset.path.string(),
          ": its masks are all background; label some voxels");
  if (survey.problems.empty()) return;
  require(options.skip_bad, options.dataset.path.string(), ": has ", list,
          "\nCorrect them, or leave them out with --skip-bad.");
  warn("leaving out ", list);
}

void assign_shards(StoreIndex& index, std::size_t first, std::optional<std::int64_t> shard_bytes) {
  const std::int64_t most =
      shard_bytes.value_or(std::clamp<std::int64_t>(index.total_bytes() / 32, 4 << 20, 1 << 30));
  int shard = first == 0 ? 0 : index.rows[first - 1].shard + 1;
  std::int64_t filled = 0;
  for (std::size_t i = first; i < index.rows.size(); ++i) {
    if (filled > 0 && filled + index.case_bytes(i) > most) {
      ++shard;
      filled = 0;
    }
    index.rows[i].shard = shard;
    filled += index.case_bytes(i);
  }
}

std::vector<const CaseFiles*> append_cases(StoreIndex& index, const Dataset& dataset,
                                           const Survey& survey) {
  // A store from before they were taken stays without.
  const bool has_fingerprints = index.fingerprints.hashes.size() == index.rows.size();
  index.groups.resize(index.rows.size());
  std::vector<const CaseFiles*> cases;
  for (const CaseFacts& facts : survey.cases) {
    const CaseFiles& files = dataset.cases[facts.index];
    cases.push_back(&files);
    part_of<IngestTask>(dataset.task).index_targets(index, files);
    index.names.push_back(files.name);
    index.groups.push_back(group_hash(files));
    index.fingerprints.hashes.push_back(facts.hash);
    std::ranges::copy(survey.measures.at(facts.index),
                      std::back_inserter(index.fingerprints.measures));
    index.rows.push_back({.geometry = geometry_of(files.images.front(), facts.extent, facts.box,
                                                  facts.spacing, index.plan.spacing)});
  }
  if (std::ranges::count(index.groups, 0) == std::ssize(index.groups)) index.groups.clear();
  if (!has_fingerprints) index.fingerprints = {};
  return cases;
}

std::string identity_for(const std::string& before, const StoreIndex& index, const Survey& survey) {
  Random identity = Random(0).fork(before);
  for (std::size_t row = index.rows.size() - survey.cases.size();
       const CaseFacts& facts : survey.cases) {
    identity = identity.fork(index.names[row])
                   .fork(facts.content)
                   .fork(index.rows[row].trains_in)
                   .fork(index.rows[row].validates_in);
    ++row;
  }
  for (const std::uint8_t label : index.classes) identity = identity.fork(label);
  if (!index.answers.empty()) identity = identity.fork(checksum(index.answers));
  return concat(std::hex, identity.bits());
}

}  // namespace voxtrain
