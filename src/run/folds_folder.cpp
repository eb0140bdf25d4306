#include "voxtrain/run/folds_folder.hpp"

#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {
namespace {

constexpr const char* record_name = "folds.json";

/// Without a record, the folds were trained one by one, and its runs know how many the store has.
std::vector<int> folds_expected_in(const FoldsFolder& folder) {
  if (const auto record = folder.record()) return record->folds;
  for (int fold = 0; fold < max_folds; ++fold) {
    if (const Path file = folder.run_of(fold).results(); std::filesystem::exists(file))
      return read_results(file).store_folds;
  }
  return {};
}

}  // namespace

std::optional<FoldsFolder::Record> FoldsFolder::record() const try {
  if (!std::filesystem::exists(path / record_name)) return std::nullopt;
  const Json json = Json::parse(read_text(path / record_name));
  return Record{json.at("folds"), json.at("init_from")};
} catch (const Json::exception& error) {
  fail((path / record_name).string(), ": is damaged (", error.what(), "); remove it");
}

void FoldsFolder::write(const Record& record) const {
  write_atomically(path / record_name,
                   json_text({{"folds", record.folds}, {"init_from", record.init_from}}));
}

std::optional<Settings> FoldsFolder::settings(const std::vector<int>& folds) const {
  for (const int fold : folds) {
    const RunFolder run = run_of(fold);
    std::error_code absent;
    if (!std::filesystem::exists(run.checkpoint(), absent) &&
        !std::filesystem::exists(run.summary(), absent))
      continue;
    try {
      return read_results(run.results()).settings;
    } catch (const Error&) {
      continue;  // that fold's own turn will mend it, or say why not
    }
  }
  return std::nullopt;
}

std::vector<int> FoldsFolder::missing_folds() const {
  std::vector<int> folds = folds_expected_in(*this);
  std::erase_if(folds, [&](int fold) {
    std::error_code absent;
    return std::filesystem::exists(run_of(fold).model(), absent);
  });
  return folds;
}

bool is_folder_of_runs(const Path& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) && list_runs(path.string()).front() != path;
}

std::vector<Path> runs_named(const std::string& text, const Scrutiny& scrutiny) {
  std::vector<Path> runs = list_runs(text);
  for (const Path& part : list_parts(text)) {
    const FoldsFolder folder{part};
    const std::vector<int> missing =
        is_folder_of_runs(part) ? folder.missing_folds() : std::vector<int>();
    if (missing.empty()) continue;
    heed({doubt_about(part, folder.record() ? Doubt::missing_folds : Doubt::folds,
                      "is incomplete: fold ", join(missing, ", "),
                      missing.size() > 1 ? " are" : " is",
                      " unfinished; run `voxtrain train` again to finish it")},
         scrutiny, part);
    for (const int fold : missing) std::erase(runs, folder.run_of(fold).path);
    require(!runs.empty(), part.string(),
            ": has no finished fold; run `voxtrain train` again to finish it");
  }
  return runs;
}

std::vector<Path> best_of(std::vector<Path> runs) {
  for (Path& run : runs) {
    if (!std::filesystem::is_directory(run)) continue;
    require(std::filesystem::exists(RunFolder{run}.best()), run.string(),
            ": has no best.h5, since it has not been validated as it now is; leave out --best");
    run = RunFolder{run}.best();
  }
  return runs;
}

}  // namespace voxtrain
