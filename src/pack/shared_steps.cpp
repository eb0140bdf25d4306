#include "shared_steps.hpp"

#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/dataset/layout.hpp"
#include "voxtrain/pack/pack_task.hpp"

namespace voxtrain {

namespace {

constexpr const char* ask_pack = "; `voxtrain pack` says why";

/// Of a case whose files are not known. What is said of a manifest's row may quote any cell.
std::string only_its_case(const std::string& problem) {
  const std::string first = problem.substr(0, problem.find(": "));
  const std::size_t line = first.rfind(", line ");
  return line != std::string::npos
             ? concat(first.substr(line + 2), ": its row was refused", ask_pack)
             : concat(first, ": its row or its files were refused", ask_pack);
}

std::string without_files(const std::string& problem, const CaseFiles& files) {
  std::string cause = problem.substr(files.name.size() + 2);
  // What is said of a DICOM series or a folder may name any of its files.
  bool are_plain = true;
  const auto hide = [&](const Path& file, const std::string& role) {
    if (file.empty()) return;
    are_plain = are_plain && case_stem(file);
    for (const std::string& path :
         {file.string(), ArrayName::of(file).value_or(ArrayName{file}).file.string()}) {
      for (std::size_t at = 0; (at = cause.find(path, at)) != std::string::npos; at += role.size())
        cause.replace(at, path.size(), role);
    }
  };
  hide(files.full_mask, "its full mask");
  hide(files.mask, "its mask");
  for (const Path& image : files.images) hide(image, "its image");
  const auto may_be_named = [&](const Path& file) {
    const std::string stem = ArrayName::of(file).value_or(ArrayName{file}).file.stem();
    return stem.size() > 3 && !files.name.starts_with(stem) &&
           cause.find(stem + '.') != std::string::npos;
  };
  are_plain = are_plain && cause.find('/') == std::string::npos && !may_be_named(files.mask) &&
              std::ranges::none_of(files.images, may_be_named);
  return concat(files.name, ": ", are_plain ? cause : concat("its files were refused", ask_pack));
}

}  // namespace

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

void reject_harmful(const Dataset& dataset, Survey& survey, const Scrutiny& scrutiny) {
  std::map<std::string, Doubts> harms;
  for (const Doubt& doubt : survey.doubts) {
    if (scrutiny.finds_harm_in(doubt)) harms[doubt.cases.front()].push_back(doubt);
  }
  std::set<std::string> good;
  std::erase_if(survey.cases, [&](const CaseFacts& facts) {
    const CaseFiles& files = dataset.cases[facts.index];
    const auto problem = problem_in(files, [&] { check_case(harms[files.name], scrutiny); });
    if (problem) survey.problems.push_back(concat(files.name, ": ", *problem));
    if (!problem) good.insert(files.name);
    return problem.has_value();
  });
  std::ranges::sort(survey.problems);
  std::erase_if(survey.doubts,
                [&](const Doubt& doubt) { return !good.contains(doubt.cases.front()); });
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

std::vector<std::string> problems_for_the_record(const Dataset& dataset, const Survey& survey) {
  std::map<std::string, const CaseFiles*> by_name;
  for (const CaseFiles& files : dataset.cases) by_name.emplace(files.name, &files);
  std::vector<std::string> recorded = survey.problems;
  for (std::string& problem : recorded) {
    const auto found = by_name.find(problem.substr(0, problem.find(": ")));
    problem =
        found != by_name.end() ? without_files(problem, *found->second) : only_its_case(problem);
  }
  return recorded;
}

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
