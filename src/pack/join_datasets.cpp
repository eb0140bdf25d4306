#include "join_datasets.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/vectors.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

/// A folder's name, or a file's stem; with as many of the folders above as tell them all apart.
/// One that the store has keeps the name that it has there.
std::vector<std::string> source_names(std::span<const Path> paths, const StoreIndex& store) {
  std::vector<std::vector<std::string>> parts;
  std::set<Path> seen;
  for (const Path& given : paths) {
    Path path = (std::filesystem::absolute(given) / "").lexically_normal().parent_path();
    require<UsageError>(seen.insert(path).second, given.string(),
                        ": is given twice; give each dataset once");
    if (path.filename() == "dataset.json") path = path.parent_path();
    if (!std::filesystem::is_directory(path)) path.replace_extension();
    parts.push_back(split(name_as_utf8(path.relative_path().string()), '/'));
  }
  const auto known = rows_by(store.columns, source_column);
  for (std::size_t depth = 1;; ++depth) {
    std::vector<std::string> names;
    for (const std::vector<std::string>& own : parts) {
      const auto tail = [&](std::size_t count) {
        return join(std::span(own).last(std::min(count, own.size())), "_");
      };
      std::size_t longest = own.size();
      while (longest > 0 && !known.contains(tail(longest))) --longest;
      // Two datasets may both end as one source's name does.
      names.push_back(
          tail(longest > 0 && std::ranges::count(names, tail(longest)) == 0 ? longest : depth));
    }
    if (std::set(names.begin(), names.end()).size() == names.size()) return names;
    require<UsageError>(
        std::ranges::any_of(parts, [&](const auto& own) { return own.size() > depth; }),
        "two of the datasets have the same name but for its ending; rename one");
  }
}

std::string name_with_source(const CaseFiles& files) {
  std::string name = concat(files.columns.at(source_column), '_', files.name);
  std::ranges::replace(name, '/', '_');
  return name.substr(name.find_first_not_of('.'));
}

/// Each keeps the name that the store has it under.
void name_cases_apart(Dataset& dataset, const StoreIndex& store) {
  std::map<std::string, std::string> source_of;
  for (std::size_t row = 0; row < store.rows.size(); ++row)
    source_of[store.names[row]] = store.source_of(row);
  std::map<std::string, int> counts;
  for (const CaseFiles& files : dataset.cases) ++counts[files.name];
  std::vector<std::string> renamed;
  for (auto* cases : {&dataset.cases, &dataset.test_cases}) {
    for (CaseFiles& files : *cases) {
      const auto known = source_of.find(files.name);
      if (source_of.contains(name_with_source(files)))
        files.name = name_with_source(files);
      else if (known == source_of.end() ? counts[files.name] > 1
                                        : known->second != files.columns.at(source_column))
        renamed.push_back(files.name = name_with_source(files));
    }
  }
  if (!renamed.empty())
    dataset.doubts.push_back(doubt_of(
        {}, Doubt::other,
        "cases that share a name are named for their datasets too: ", some_of(renamed, 3)));
}

/// Gives each case the fold that holds it out. False, with nothing changed, unless each trains in
/// all the others.
bool take_folds_from_splits(Dataset& part) {
  std::map<std::string, std::size_t> times;
  std::map<std::string, int> folds;
  for (int fold = 0; const auto& [training, validation] : part.splits) {
    for (const std::string& name : training) ++times[name];
    for (const std::string& name : validation)
      times[name] += folds.emplace(name, fold).second ? 1 : part.splits.size() + 1;
    ++fold;
  }
  if (!std::ranges::all_of(part.cases, [&](const CaseFiles& files) {
        return times[name_as_utf8(files.name)] == part.splits.size();
      }))
    return false;
  for (CaseFiles& files : part.cases) {
    const auto found = folds.find(name_as_utf8(files.name));
    files.fold = found == folds.end() ? std::nullopt : std::optional(found->second);
  }
  return true;
}

}  // namespace

void check_alike(std::span<const Path> paths, std::span<const Dataset> parts) {
  const auto agree = [](const std::string& a, const std::string& b) {
    return a.empty() || b.empty() || plain_name(a) == plain_name(b);
  };
  for (std::size_t i = 1; i < parts.size(); ++i) {
    require(parts[i].task == parts.front().task, paths[i].string(), ": is for ",
            traits_of(parts[i].task).name, ", and ", paths.front().string(), " for ",
            traits_of(parts.front().task).name, "; pack them apart");
    for (std::size_t j = 0; j < i; ++j) {
      require(parts[i].channels.size() == parts[j].channels.size(), paths[i].string(), ": has ",
              counted(std::ssize(parts[i].channels), "channel"), ", and ", paths[j].string(), ' ',
              parts[j].channels.size(), "; give them the same, or pack them apart");
      require(std::ranges::equal(parts[i].channels, parts[j].channels, agree), paths[i].string(),
              ": its channels are ", join(parts[i].channels, ", "), ", and those of ",
              paths[j].string(), ' ', join(parts[j].channels, ", "),
              "; if they are the same, in the same order, name them with --channel-names");
    }
  }
}

Dataset join_datasets(std::span<const Path> paths, std::vector<Dataset> parts,
                      const Labelling& labelling, const StoreIndex& store) {
  const std::vector<std::string> names = source_names(paths, store);
  Dataset all{.labelling = labelling,
              .channels = parts.front().channels,
              .task = parts.front().task,
              .splits_file = join(names, ", "),
              .absent_answers = parts.front().absent_answers};
  for (std::size_t i = 0; Dataset& part : parts) {
    if (!part.splits.empty() && !take_folds_from_splits(part))
      all.doubts.push_back(doubt_about(part.splits_file, Doubt::folds,
                                       "is not used, since among several datasets each case must "
                                       "train in all folds but its own"));
    all.sources.push_back(part.sources.empty() ? Source{part.labelling, part.records}
                                               : part.sources.front());
    if (!part.cases.empty() && part.cases.front().columns.contains(source_column))
      all.doubts.push_back(doubt_about(
          paths[i], Doubt::columns,
          "its column source is not used, since each of several datasets is one source"));
    for (CaseFiles& files : part.test_cases) files.columns[source_column] = names[i];
    for (CaseFiles& files : part.cases) {
      if (files.fold) all.sources_with_folds.insert(i);
      files.source = i;
      files.columns[source_column] = names[i];
      all.cases.push_back(std::move(files));
    }
    for (std::size_t channel = 0; channel < all.channels.size(); ++channel) {
      if (all.channels[channel].empty()) all.channels[channel] = part.channels[channel];
    }
    std::erase_if(all.absent_answers, [&](std::size_t label) {
      return std::ranges::count(part.absent_answers, label) == 0;
    });
    append(all.problems, part.problems);
    append(all.doubts, part.doubts);
    append(all.test_cases, part.test_cases);
    ++i;
  }
  std::erase_if(all.doubts, [](const Doubt& doubt) { return doubt.kind == Doubt::leak; });
  name_cases_apart(all, store);
  doubt_leaks(all);
  drop_duplicates(all, all.splits_file);
  return all;
}

}  // namespace voxtrain
