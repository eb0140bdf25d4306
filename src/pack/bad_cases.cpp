#include "bad_cases.hpp"

#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/cases/prepare_case.hpp"
#include "voxtrain/dataset/case_names.hpp"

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

}  // namespace voxtrain
