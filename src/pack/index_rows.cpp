#include "index_rows.hpp"

#include <algorithm>

#include "pack_task.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/prepare_case.hpp"

namespace voxtrain {

namespace {

/// For the row that is about to be added. `both` is as in `Survey::drawn`.
void append_drawn(StoreIndex& index, const std::vector<std::uint8_t>& both) {
  if (index.drawn.empty() && std::ranges::count(both, 0) == 0) return;
  for (auto first = both.begin(); auto* table : {&index.drawn, &index.drawn_in_reference}) {
    table->resize(index.rows.size() * index.plan.outputs(), 1);
    table->insert(table->end(), first, first + std::ssize(both) / 2);
    first += std::ssize(both) / 2;
  }
}

CaseColumns columns_of(const std::vector<const CaseFiles*>& cases) {
  CaseColumns columns;
  for (std::size_t row = 0; row < cases.size(); ++row) {
    for (const auto& [name, cell] : cases[row]->columns) {
      columns[name].resize(cases.size());
      columns[name][row] = cell;
    }
  }
  return columns;
}

}  // namespace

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
    append_drawn(index, survey.drawn.at(facts.index));
    index.marks.push_back({0, facts.mask, facts.reference});
    append(index.fingerprints.pieces, survey.pieces.at(facts.index));
    index.fingerprints.hashes.push_back(facts.hash);
    std::ranges::copy(survey.measures.at(facts.index),
                      std::back_inserter(index.fingerprints.measures));
    index.rows.push_back({.geometry = geometry_of(files.images.front(), facts.extent, facts.box,
                                                  facts.spacing, index.plan.spacing)});
  }
  append_columns(index.columns, index.rows.size() - cases.size(), columns_of(cases), cases.size());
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
    if (index.columns.contains(source_column))
      identity = identity.fork(index.columns.at(source_column)[row]);
  }
  for (const std::uint8_t label : index.classes) identity = identity.fork(label);
  if (!index.answers.empty()) identity = identity.fork(checksum(index.answers));
  return concat(std::hex, identity.bits());
}

}  // namespace voxtrain
