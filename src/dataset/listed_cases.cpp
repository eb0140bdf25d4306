#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/drawn_labels.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {
namespace {

/// Keeping keys in order takes time in proportion to the square of their number, so the long lists
/// of cases are read apart, as this.
using UnorderedJson = nlohmann::json;

/// nnU-Net lets a path start with a variable, as in $nnUNet_raw/x or ${nnUNet_raw}/x.
std::string expanded(const std::string& path) {
  if (!path.starts_with('$')) return path;
  const std::size_t end = std::min(path.find_first_of("/\\"), path.size());
  std::string name = path.substr(1, end - 1);
  std::erase_if(name, [](char letter) { return letter == '{' || letter == '}'; });
  const auto value = environment(name.c_str());
  if (!value) fail("the path ", path, " needs the variable ", name, "; set it");
  return *value + path.substr(end);
}

Path path_in(const UnorderedJson& entry, const Path& folder) {
  return path_from(expanded(entry.get<std::string>()), folder);
}

std::vector<std::string> labels_drawn_in(const UnorderedJson& entry) {
  std::vector<std::string> names;
  for (const UnorderedJson& cell : entry.value("labels_drawn", UnorderedJson()))  // one, or a list
    append(names, parse_labels_drawn(cell.is_string() ? cell.get<std::string>() : cell.dump()));
  return names;
}

/// An entry of the Decathlon's list, to which MONAI may add a fold.
CaseFiles listed_case(const UnorderedJson& entry, const Path& folder) {
  CaseFiles files{.mask = path_in(entry.at("label"), folder),
                  .labels_drawn = labels_drawn_in(entry)};
  for (const UnorderedJson& image : entry.at("image"))
    files.images.push_back(path_in(image, folder));  // one, or a list
  const Path& named =
      entry.at("image").is_array() || files.images.empty() ? files.mask : files.images.front();
  files.name = case_stem(named).value_or(named.stem().string());
  if (const UnorderedJson given = entry.value("fold", UnorderedJson()); !given.is_null()) {
    const std::string text = given.is_string() ? trimmed(given.get<std::string>()) : given.dump();
    const double fold = parse_number(text).value_or(max_folds);
    require(fold < max_folds && fold == std::floor(fold), "the fold of ", files.name, " is ", text,
            "; give a whole number from 0 to ", max_folds - 1);
    if (fold >= 0) files.fold = static_cast<int>(fold);
  }
  return files;
}

/// MONAI's second list is the one fold, unless the first has folds of its own.
void add_validation(const UnorderedJson& listed, const Path& file, std::vector<CaseFiles>& cases,
                    Doubts& doubts) {
  if (!listed.is_array() || listed.empty() || cases.empty()) return;
  const auto has_mask = [](const UnorderedJson& entry) { return entry.contains("label"); };
  std::set<std::string> names;
  for (const CaseFiles& files : cases) names.insert(files.name);
  std::vector<CaseFiles> held_out;
  for (const UnorderedJson& entry : listed) {
    if (has_mask(entry)) held_out.push_back(listed_case(entry, file.parent_path()));
  }
  const char* obstacle = nullptr;
  if (held_out.size() < listed.size()) obstacle = "some of its cases have no label";
  if (std::ranges::any_of(cases, [](const CaseFiles& files) { return files.fold.has_value(); }))
    obstacle = R"("training" has folds of its own)";
  if (std::ranges::any_of(held_out,
                          [&](const CaseFiles& files) { return names.contains(files.name); }))
    obstacle = R"(some of its cases are under "training" too)";
  if (obstacle != nullptr) {
    doubts.push_back(
        doubt_about(file, Doubt::folds, R"(its list "validation" is not used, since )", obstacle));
    return;
  }
  for (CaseFiles& files : held_out) cases.emplace_back(std::move(files)).fold = 0;
}

}  // namespace

std::vector<CaseFiles> listed_cases(const std::string& text, const Path& file, Doubts& doubts) {
  const UnorderedJson json = UnorderedJson::parse(text);
  const auto path_of = [&](const UnorderedJson& entry) {
    return path_in(entry, file.parent_path());
  };
  std::vector<CaseFiles> cases;
  // To nnU-Net's second version, which has these keys, such a list is a leftover.
  const bool is_second =
      json.contains("file_ending") || json.value("dataset", UnorderedJson()).is_object();
  for (const UnorderedJson& entry :
       is_second ? UnorderedJson::array() : json.value("training", UnorderedJson::array()))
    cases.push_back(listed_case(entry, file.parent_path()));
  add_validation(json.value("validation", UnorderedJson()), file, cases, doubts);
  if (const auto by_name = json.find("dataset"); by_name != json.end() && by_name->is_object()) {
    for (const auto& [name, entry] : by_name->items()) {
      cases.push_back({.name = name,
                       .mask = path_of(entry.at("label")),
                       .labels_drawn = labels_drawn_in(entry)});
      for (const UnorderedJson& image : entry.at("images"))
        cases.back().images.push_back(path_of(image));
    }
  }
  std::ranges::stable_sort(cases, {}, &CaseFiles::name);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::string& name = cases[i].name;
    require(i == 0 || name != cases[i - 1].name, "it lists case ", name,
            " twice; remove or rename one");
    require(is_case_name(name) && !cases[i].images.empty(), "case \"", name,
            "\" needs a name without '/', and an image");
  }
  return cases;
}

}  // namespace voxtrain
