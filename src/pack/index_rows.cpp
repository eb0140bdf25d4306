#include "index_rows.hpp"

#include <algorithm>

#include "pack_task.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/prepare_case.hpp"

namespace voxtrain {

bool has_groups(const std::vector<CaseFiles>& cases) {
  return std::ranges::any_of(cases, [](const CaseFiles& files) { return !files.group.empty(); });
}

void place_new_rows(StoreIndex& index, std::size_t first) {
  for (std::size_t row = first; row < index.rows.size(); ++row)
    index.marks[row].place = Random(row).fork(index.identity).bits();
}

void forget_cases(StoreIndex& index, const std::set<std::string>& names) {
  const auto is_named = [&](const std::string& name) { return names.contains(name); };
  for (Doubt& doubt : std::exchange(index.doubts, {})) {
    if (std::erase_if(doubt.cases, is_named) == 0 || !doubt.cases.empty())
      index.doubts.push_back(doubt);
  }
  std::erase_if(index.skipped, [&](const std::string& problem) {
    return is_named(problem.substr(0, problem.find(": ")));
  });
}

void key_groups(StoreIndex& index, const GroupKey& key) {
  for (std::uint64_t& group : index.groups) group = key.hash(group);
  index.group_key = key.id();
}

std::vector<const CaseFiles*> append_cases(StoreIndex& index, const Dataset& dataset,
                                           const Survey& survey) {
  // A store from before they were taken stays without.
  const bool has_fingerprints = index.fingerprints.hashes.size() == index.rows.size();
  std::vector<const CaseFiles*> cases;
  for (const CaseFacts& facts : survey.cases) {
    const CaseFiles& files = dataset.cases[facts.index];
    cases.push_back(&files);
    part_of<PackTask>(dataset.task).index_targets(index, files);
    index.names.push_back(files.name);
    index.marks.push_back({0, facts.mask, facts.reference});
    append(index.fingerprints.pieces, survey.pieces.at(facts.index));
    index.fingerprints.hashes.push_back(facts.hash);
    std::ranges::copy(survey.measures.at(facts.index),
                      std::back_inserter(index.fingerprints.measures));
    index.rows.push_back({.geometry = geometry_of(files.images.front(), facts.extent, facts.box,
                                                  facts.spacing, index.plan.spacing)});
  }
  if (!has_fingerprints) index.fingerprints = {};
  return cases;
}

std::string identity_for(const std::string& before, const StoreIndex& index, const Packed& cases) {
  Random identity = Random(0).fork(before);
  for (const auto& [row, facts] : cases) {
    identity = identity.fork(index.names[row])
                   .fork(facts.content)
                   .fork(index.rows[row].trains_in)
                   .fork(index.rows[row].validates_in);
  }
  for (const std::uint8_t label : index.classes) identity = identity.fork(label);
  if (!index.answers.empty()) identity = identity.fork(checksum(index.answers));
  return concat(std::hex, identity.bits());
}

}  // namespace voxtrain
