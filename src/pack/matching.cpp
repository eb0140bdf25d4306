#include "matching.hpp"

#include <algorithm>

#include "case_loader.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/dicom/contours.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {
namespace {

/// A case of the survey beside a row of the store.
struct Pair {
  std::size_t given = 0;
  std::size_t row = 0;
  // From the hashes, or where those cannot tell, from the voxels.
  bool has_same_image = true;
  bool has_same_targets = true;
  bool has_like_image = true;
};

/// Over a sample of places that lie alike in the two.
double correlation_of(const PackedCase& a, const PackedCase& b) {
  Random random(0);
  std::array<Mean, 5> sums;
  for (int draw = 0; draw < 20'000; ++draw) {
    const std::array place{random.uniform(), random.uniform(), random.uniform()};
    const auto value_in = [&](const PackedCase& packed) {
      Extent at = packed.geometry.extent;
      for (int axis = 0; axis < 3; ++axis)
        at[axis] = static_cast<int>(double{place[axis]} * at[axis]);
      return double{widen(packed.image[offset_of(at, packed.geometry.extent)])};
    };
    const double x = value_in(a);
    const double y = value_in(b);
    for (std::size_t i = 0; const double term : {x, y, x * x, y * y, x * y}) sums[i++].add(term);
  }
  const auto moment = [&](int product, int one, int other) {
    return sums[product].value() - sums[one].value() * sums[other].value();
  };
  return moment(4, 0, 1) / std::sqrt(moment(2, 0, 0) * moment(3, 1, 1));
}

bool lie_alike(const CaseGeometry& a, const CaseGeometry& b) {
  return a.original_extent == b.original_extent &&
         std::ranges::equal(a.original_spacing, b.original_spacing, [](double one, double other) {
           return std::abs(one / other - 1) < 1e-4;
         });
}

std::string name_in_source(const StoreIndex& index, std::size_t row) {
  const std::string prefix = index.source_of(row) + '_';
  const std::string& name = index.names[row];
  return prefix.size() > 1 && name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

class Matcher {
 public:
  Matcher(const StoreIndex& index, const Dataset& dataset, const Survey& survey)
      : index_(index), given_{.plan = index.plan, .fingerprints = {survey.layout}} {
    files_ = append_cases(given_, dataset, survey);
    for (std::size_t row = 0; row < index.rows.size(); ++row) {
      by_name_.emplace(index.names[row], row);
      by_voxels_.emplace(index.identity_of(row).voxels, row);
    }
  }

  /// By name; or else by voxels, with a row that the dataset does not list under its own name.
  [[nodiscard]] std::vector<Pair> pairs(const std::set<std::string>& listed) const {
    std::vector<Pair> found;
    std::set<std::size_t> claimed;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      const CaseIdentity own = given_.identity_of(i);
      if (const auto named = by_name_.find(own.name); named != by_name_.end()) {
        found.push_back({i, named->second});
        continue;
      }
      for (auto [twin, end] = by_voxels_.equal_range(own.voxels); twin != end; ++twin) {
        const CaseIdentity stored = index_.identity_of(twin->second);
        if (listed.contains(stored.name) ||
            (stored.targets != 0 && stored.targets != own.targets &&
             !is_listed_anew({i, twin->second})) ||
            !claimed.insert(twin->second).second)
          continue;
        found.push_back({i, twin->second});
        break;
      }
    }
    return found;
  }

  /// Returns whether the hashes have told all.
  bool compare_hashes(Pair& pair) const {
    const CaseIdentity own = given_.identity_of(pair.given);
    const CaseIdentity stored = index_.identity_of(pair.row);
    pair.has_same_image = pair.has_like_image = stored.voxels == 0 || stored.voxels == own.voxels;
    pair.has_same_targets =
        stored.targets == 0 || stored.targets == own.targets ||
        // A manifest need not repeat its full masks.
        (files_[pair.given]->full_mask.empty() && index_.marks[pair.row].mask != 0 &&
         index_.marks[pair.row].mask == given_.marks[pair.given].mask);
    return stored.voxels == own.voxels && (stored.targets != 0 || own.targets == 0);
  }

  void compare_voxels(Pair& pair, CaseLoader& loader, const CaseSource& source) const {
    Doubts losses;
    const CaseFiles& files = *files_[pair.given];
    const PackedCase own = pack_case(loader, files, index_.plan, losses);
    const PackedCase stored = stored_case(index_, source, pair.row);
    const CaseIdentity known = index_.identity_of(pair.row);
    const double correlation = correlation_of(own, stored);
    const bool has_same_masks = own.original_mask.values == stored.original_mask.values &&
                                (files.full_mask.empty() || own.mask.values == stored.mask.values);
    if (known.voxels == 0) pair.has_same_image = !(correlation < 0.999);
    if (known.targets == 0) pair.has_same_targets = has_same_masks && draw_alike(pair);
    // Two patients' scans can correlate well, so a new image and new targets are another case.
    pair.has_like_image = pair.has_same_image || (has_same_masks && !stored.foreground.empty()) ||
                          (pair.has_same_targets && correlation >= 0.99 &&
                           own.geometry.original_extent == stored.geometry.original_extent);
  }

  [[nodiscard]] Relation relation(const Pair& pair) const {
    if (!pair.has_same_image || !pair.has_same_targets ||
        !lie_alike(given_.rows[pair.given].geometry, index_.rows[pair.row].geometry))
      return is_renamed(pair) ? Relation::other : Relation::corrected;
    CaseIdentity own = given_.identity_of(pair.given);
    own.targets = 0;  // which have been compared
    return relation_of(own, index_.identity_of(pair.row));
  }

  /// Why a case that differs from its namesake may be no correction of it.
  [[nodiscard]] std::string objection_to(const Pair& pair, const PackOptions& options) const {
    const auto twin = by_voxels_.find(given_.identity_of(pair.given).voxels);
    if (!pair.has_same_image && twin != by_voxels_.end())
      return concat("is the scan that the store has as ", index_.names[twin->second],
                    "; name each case as the store does");
    if (!pair.has_like_image)
      return "is unlike the scan that the store has under this name; if it is another, give it a "
             "name of its own";
    const CaseMarks& marks = index_.marks[pair.row];
    if (marks.mask != marks.reference && files_[pair.given]->full_mask.empty())
      return "would lose the full mask that the store has of it; list its full_mask too";
    const Spacing assumed{1, 1, 1};
    if (given_.rows[pair.given].geometry.original_spacing == assumed &&
        index_.rows[pair.row].geometry.original_spacing != assumed)
      return concat("was packed at ", show(index_.rows[pair.row].geometry.original_spacing),
                    ", and is now read at 1 mm; give the --source-spacing that it had");
    if (index_.marks[pair.row].mask == 0 && !pair.has_same_targets &&
        options.dataset.description.empty() && contours_at(files_[pair.given]->mask))
      return "gives another mask than the stored one, and the store does not say how it read "
             "structures; give its --dataset-json again";
    return "";
  }

 private:
  [[nodiscard]] bool is_renamed(const Pair& pair) const {
    return given_.names[pair.given] != index_.names[pair.row] && !is_listed_anew(pair);
  }

  [[nodiscard]] bool draw_alike(const Pair& pair) const {
    for (std::size_t output = 0; output < index_.plan.outputs(); ++output) {
      if (given_.is_drawn(pair.given, output) != index_.is_drawn(pair.row, output)) return false;
    }
    return true;
  }

  /// Whether only the name of its dataset sets it apart, as in a manifest of corrections.
  [[nodiscard]] bool is_listed_anew(const Pair& pair) const {
    return name_in_source(given_, pair.given) == name_in_source(index_, pair.row) &&
           draw_alike(pair);
  }

  const StoreIndex& index_;
  StoreIndex given_;
  std::vector<const CaseFiles*> files_;
  std::map<std::string, std::size_t> by_name_;
  std::multimap<std::uint64_t, std::size_t> by_voxels_;
};

}  // namespace

Matches match_cases(Cluster& cluster, const StoreIndex& index, const Dataset& dataset,
                    Survey& survey, const PackOptions& options, const std::set<std::size_t>& lost) {
  const Matcher matcher(index, dataset, survey);
  std::set<std::string> listed;
  for (const CaseFiles& files : dataset.cases) listed.insert(files.name);
  const std::vector<Pair> all = matcher.pairs(listed);
  const std::vector<Pair> mine = cluster.together([&] {
    const auto [first, last] = cluster.share_of(std::ssize(all));
    std::vector<Pair> own(all.begin() + first, all.begin() + last);
    CaseLoader loader(dataset, options.reading);
    const auto source = stream_cases(index);
    for (Pair& pair : own) {
      if (!matcher.compare_hashes(pair) && !lost.contains(pair.row))
        matcher.compare_voxels(pair, loader, *source);
      cluster.progress();
    }
    return own;
  });

  Matches matches;
  for (const Pair& pair : cluster.gather(mine)) {
    const Relation relation = matcher.relation(pair);
    if (relation == Relation::other) continue;
    const std::size_t which = survey.cases[pair.given].index;
    matches[which] = {pair.row, relation == Relation::corrected};
    if (relation != Relation::corrected) continue;
    const CaseFiles& files = dataset.cases[which];
    if (const std::string objection = matcher.objection_to(pair, options); !objection.empty())
      survey.doubts.push_back({Doubt::other_scan, files.images.front(), objection, {files.name}});
  }
  return matches;
}

}  // namespace voxtrain
