// `pack --add`: new cases join a store, corrected ones take their own places, and those of a shard
// that is gone are packed again.
#include <algorithm>
#include <numeric>

#include "assign_folds.hpp"
#include "bad_cases.hpp"
#include "matching.hpp"
#include "read_dataset.hpp"
#include "voxtrain/base/floats.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "write_shards.hpp"

namespace voxtrain {
namespace {

void check_fit(const DataPlan& plan, const Survey& survey, const Path& source) {
  require(survey.cases.front().is_picture == plan.are_pictures, source.string(),
          plan.are_pictures ? ": has volumes" : ": has 2-D images",
          ", unlike the store; pack them apart");
  for (std::size_t i = 0; i < survey.peaks.size(); ++i) {
    const double limit = largest_half * plan.channels[i].deviation;
    require(survey.peaks[i] <= limit, source.string(), ": its channel ", i, " reaches ",
            survey.peaks[i], ", and the store holds no more than ", limit,
            "; check the units, or pack all the cases anew");
  }
}

bool is_there(const Path& image) {
  const auto array = ArrayName::of(image);
  std::error_code absent;
  return std::filesystem::exists(array                   ? array->file
                                 : names_a_series(image) ? image.parent_path()
                                                         : image,
                                 absent);
}

class Addition {
 public:
  Addition(Cluster& cluster, const PackOptions& options)
      : cluster_(cluster),
        options_(options),
        change_(cluster, options.store),
        index_(change_.index) {
    options_.dataset.plan = &change_.before.plan;
    options_.dataset.is_unlabelled =
        options_.dataset.is_unlabelled || !traits_of(index_.task()).has_labels;
    options_.reading = as_planned(options.reading, index_.plan);
    options_.reading.resamples = options_.reading.resamples || index_.plan.source.resamples;
    for (const std::string& name : index_.names) rows_.emplace(name, rows_.size());
    for (const auto& [name, cells] : index_.columns) options_.reading.kept_columns.push_back(name);
    dataset_ = read_dataset(cluster, options_.dataset, options_.reading, index_);
    doubts_ = dataset_.doubts;
  }

  StoreIndex run() {
    const bool has_folds =
        index_.folds == 1 || std::ranges::any_of(dataset_.cases, [](const CaseFiles& files) {
          return files.fold.has_value();
        });
    keep_unlisted_answers();
    find_lost_rows();
    set_aside_absent_cases();
    if (!dataset_.cases.empty() || !dataset_.problems.empty()) survey();
    const std::vector<std::uint64_t> groups = settle_groups();
    const Packed packed = cluster_.together([&] { return change_rows(groups, has_folds); });
    heed(doubts_, options_.scrutiny, options_.dataset.path);
    if (packed.empty() && index_.groups == change_.before.groups) {
      note("there is no new or corrected case to add");
      return change_.before;
    }
    if (!packed.empty()) append(index_.doubts, for_the_record(doubts_));
    write_cases(cluster_, index_, dataset_, packed, options_);
    change_.publish();
    report(packed);
    return index_;
  }

 private:
  void keep_unlisted_answers() {
    for (CaseFiles& files : dataset_.cases) {
      const auto known = rows_.find(files.name);
      if (known == rows_.end()) continue;
      for (const std::size_t label : dataset_.absent_answers)
        files.answers[label] = index_.answers_of(known->second)[label];
    }
  }

  void find_lost_rows() {
    const std::vector<std::size_t> lost = cluster_.from_root([&] {
      const auto files = index_.storage->list();
      std::vector<std::size_t> rows;
      for (std::size_t row = 0; row < index_.rows.size(); ++row) {
        if (!files.contains(shard_name(index_.rows[row].shard))) rows.push_back(row);
      }
      return rows;
    });
    lost_.insert(lost.begin(), lost.end());
  }

  /// A manifest may list the store's cases only for their groups, when their files have gone.
  void set_aside_absent_cases() {
    const std::vector<std::uint8_t> is_absent = cluster_.from_root([&] {
      std::vector<std::uint8_t> flags;
      for (const CaseFiles& files : dataset_.cases)
        flags.push_back(rows_.contains(files.name) && !is_there(files.images.front()) ? 1 : 0);
      return flags;
    });
    for (std::size_t i = 0; CaseFiles& files : std::exchange(dataset_.cases, {}))
      (is_absent[i++] != 0 ? absent_ : dataset_.cases).push_back(std::move(files));
    for (const CaseFiles& files : absent_)
      doubts_.push_back({Doubt::unchecked,
                         files.images.front(),
                         "is not there, so the case stays as it was packed",
                         {files.name}});
  }

  /// Leaves in the survey only what is to be written.
  void survey() {
    survey_ = survey_dataset(cluster_, dataset_, options_.reading);
    reject_oversized(cluster_, dataset_, survey_, index_.plan.spacing, true);
    cluster_.together([&] {
      if (!survey_.cases.empty()) check_fit(index_.plan, survey_, options_.dataset.path);
    });
    matches_ = match_cases(cluster_, index_, dataset_, survey_, options_, lost_);
    std::set<std::string> unchanged;
    for (const CaseFacts& facts : survey_.cases) {
      const auto match = matches_.find(facts.index);
      if (match == matches_.end() || match->second.is_corrected) continue;
      unchanged.insert(dataset_.cases[facts.index].name);
      CaseMarks& marks = index_.marks[match->second.row];
      if (marks.mask == 0) marks = {marks.place, facts.mask, facts.reference};
    }
    std::erase_if(survey_.doubts,
                  [&](const Doubt& doubt) { return unchanged.contains(doubt.cases.front()); });
    expect_geometry(survey_.doubts, index_.plan);
    reject_harmful(dataset_, survey_, options_.scrutiny);
    cluster_.together([&] { check_problems(survey_, options_); });

    std::set<std::size_t> good;
    for (const CaseFacts& facts : survey_.cases) good.insert(facts.index);
    std::erase_if(matches_, [&](const auto& entry) { return !good.contains(entry.first); });
    std::erase_if(survey_.cases, [&](const CaseFacts& facts) {
      return unchanged.contains(dataset_.cases[facts.index].name) &&
             !lost_.contains(matches_.at(facts.index).row);
    });
    if (!unchanged.empty())
      note("the store has ", counted(std::ssize(unchanged), "case"), " of these already");
    append(doubts_, survey_.doubts);
  }

  /// Returns the group of each case of the survey.
  std::vector<std::uint64_t> settle_groups() {
    std::vector<std::string> tested;
    for (const CaseFiles& files : dataset_.test_cases) {
      if (rows_.contains(files.name)) tested.push_back(files.name);
    }
    std::vector<std::uint64_t> groups(survey_.cases.size());
    if (!index_.groups.empty() || has_groups(dataset_.cases) || has_groups(absent_)) {
      const GroupKey key = GroupKey::of_user(cluster_);
      std::vector<Listed> listed;
      const auto row_of = [&](std::size_t which) {
        return matches_.contains(which) ? std::optional(matches_.at(which).row) : std::nullopt;
      };
      for (const CaseFacts& facts : survey_.cases)
        listed.push_back({row_of(facts.index), key.hash(group_hash(dataset_.cases[facts.index]))});
      for (const auto& [which, match] : matches_)
        listed.push_back({match.row, key.hash(group_hash(dataset_.cases[which]))});
      for (const CaseFiles& files : absent_)
        listed.push_back({rows_.at(files.name), key.hash(group_hash(files))});
      append(doubts_, link_groups(index_, listed, key));
      for (std::size_t i = 0; i < groups.size(); ++i) groups[i] = listed[i].group;

      std::set<std::uint64_t> of_tests;
      for (const CaseFiles& files : dataset_.test_cases)
        of_tests.insert(key.hash(group_hash(files)));
      of_tests.erase(0);
      if (!of_tests.empty() && index_.group_key != key.id())
        doubts_.push_back(doubt_about(
            index_.folder, Doubt::unlinked_groups,
            "has its groups under another key, so it may hold a test case's patient; name that key "
            "in VOXTRAIN_KEY_FILE, or list all the store's cases too, with their groups"));
      for (std::size_t row = 0; row < index_.groups.size(); ++row) {
        if (of_tests.contains(index_.groups[row])) tested.push_back(index_.names[row]);
      }
    }
    if (!tested.empty())
      doubts_.push_back(doubt_of(tested, Doubt::leak,
                                 "are in the store, but are test cases or share a group with one; "
                                 "take them out with --remove"));
    return groups;
  }

  Packed change_rows(const std::vector<std::uint64_t>& groups, bool has_folds) {
    const std::size_t count = index_.rows.size();
    const std::vector<const CaseFiles*> given = append_cases(index_, dataset_, survey_);
    if (!index_.groups.empty()) append(index_.groups, groups);

    std::vector<std::size_t> kept(count);
    std::iota(kept.begin(), kept.end(), 0);
    std::vector<const CaseFiles*> joining;
    Packed packed;
    for (std::size_t i = 0; const CaseFacts& facts : survey_.cases) {
      if (const auto match = matches_.find(facts.index); match != matches_.end()) {
        take_place_of(match->second, count + i);
        kept[match->second.row] = count + i;
        packed.emplace_back(match->second.row, facts);
      } else {
        packed.emplace_back(kept.size(), facts);
        kept.push_back(count + i);
        joining.push_back(given[i]);
      }
      ++i;
    }
    check_nothing_stays_lost();
    index_.keep_rows(kept);
    append(doubts_, extend_folds(index_, dataset_, joining, has_folds));
    if (!joining.empty() || !corrected_.empty()) begin_edition(packed, count);
    return packed;
  }

  void take_place_of(const Match& match, std::size_t successor) {
    const std::size_t row = match.row;
    index_.names[successor] = index_.names[row];
    index_.marks[successor].place = index_.marks[row].place;
    index_.rows[successor].trains_in = index_.rows[row].trains_in;
    index_.rows[successor].validates_in = index_.rows[row].validates_in;
    if (!index_.groups.empty()) index_.groups[successor] = index_.groups[row];
    for (auto& [name, cells] : index_.columns) {
      if (cells[successor].empty() || (name == source_column && !dataset_.sources.empty()))
        cells[successor] = cells[row];
    }
    if (lost_.erase(row) == 0)
      index_.superseded.push_back({index_.names[row], index_.rows[row].shard});
    if (match.is_corrected) corrected_.insert(index_.names[row]);
  }

  void check_nothing_stays_lost() const {
    std::vector<std::string> names;
    for (const std::size_t row : lost_) names.push_back(index_.names[row]);
    if (!names.empty())
      fail((index_.folder / shard_name(index_.rows[*lost_.begin()].shard)).string(),
           ": is missing, and the dataset has no sound files for ", some_of(names),
           "; list those too, or copy the store again");
  }

  void begin_edition(const Packed& packed, std::size_t count_before) {
    const StoreIndex& before = change_.before;
    index_.earlier.push_back(
        {before.identity, count_before, before.doubts.size(), !corrected_.empty()});
    index_.identity = identity_for(before.identity, index_, packed);
    place_new_rows(index_, count_before);
    index_.plan.source.joins_datasets = !dataset_.sources.empty();
    index_.plan.structures = dataset_.labelling.structures;
    index_.plan.optional_structures = dataset_.labelling.optional_structures;
    index_.plan.undrawn_structures = dataset_.labelling.undrawn_structures;
    index_.plan.structure_tags = dataset_.labelling.structure_tags;

    std::set<std::string> changed = corrected_;
    changed.insert(index_.names.begin() + static_cast<std::ptrdiff_t>(count_before),
                   index_.names.end());
    forget_cases(index_, changed);
    for (Doubt& doubt : index_.fingerprints.hashes.empty() ? Doubts() : audit_store(index_)) {
      std::erase_if(doubt.cases, [&](const std::string& name) { return !changed.contains(name); });
      if (!doubt.cases.empty()) doubts_.push_back(doubt);
    }
    for (const std::string& problem : problems_for_the_record(dataset_, survey_)) {
      if (std::ranges::count(index_.skipped, problem) == 0) index_.skipped.push_back(problem);
    }
  }

  void report(const Packed& packed) const {
    const auto added = std::ssize(index_.rows) - std::ssize(change_.before.rows);
    if (!corrected_.empty())
      note("corrected ", counted(std::ssize(corrected_), "case"), ": ",
           some_of({corrected_.begin(), corrected_.end()}, 1000));
    if (const auto mended = std::ssize(packed) - added - std::ssize(corrected_); mended > 0)
      note("packed ", counted(mended, "case"), " again, whose shard was missing");
    if (packed.empty()) note("recorded the cases' groups");
    note("added ", counted(added, "case"));
  }

  Cluster& cluster_;
  PackOptions options_;
  StoreChange change_;
  StoreIndex& index_;
  std::map<std::string, std::size_t> rows_;  ///< by name
  std::set<std::size_t> lost_;               ///< the rows whose shard is gone
  Dataset dataset_;
  std::vector<CaseFiles> absent_;
  Survey survey_;
  Matches matches_;
  std::set<std::string> corrected_;
  Doubts doubts_;
};

}  // namespace

StoreIndex add_cases(Cluster& cluster, const PackOptions& options) {
  return Addition(cluster, options).run();
}

}  // namespace voxtrain
