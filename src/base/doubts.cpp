#include "voxtrain/base/doubts.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

struct Entry {
  const char* name;
  Severity severity;
  /// What is true of any case that has it. Without one, each doubt stands alone, and its text must
  /// hold nothing of a patient.
  const char* summary = nullptr;
};

using enum Severity;

constexpr std::array<Entry, Doubt::trained_on + 1> kind_table{{
    {"resampled", settled, "a file was resampled"},
    {"padded", settled, "the mask was cropped by 3D Slicer, and is padded"},
    {"converted", settled, "the image's values or files were converted"},
    {"columns", settled},
    {"other", unusual},
    {"unread-files", unusual, "some files were passed over"},
    {"stale-files", unusual, "an earlier file is damaged or out of date"},
    {"header", unusual, "a header contradicts itself or its voxels"},
    {"assumed-geometry", unusual, "a file does not give its geometry, which is assumed"},
    {"odd-series", unusual, "the slices are uneven or repeated, or some are left out"},
    {"odd-values", unusual, "some values are not finite, or their scale is in doubt"},
    {"odd-contours", unusual, "the structures do not quite fit the scan or the labels"},
    {"lost-voxels", unusual, "a label loses voxels to cropping or resampling"},
    {"odd-case", unusual},
    {"odd-scan", unusual, "the scan is unlike the training cases"},
    {"duplicates", unusual},
    {"folds", unusual},
    {"labels", unusual},
    {"undrawn-label", unusual, "the mask has a label that its labels_drawn leaves out"},
    {"unchecked", unusual, "the files cannot be read, so the case stays as it was packed"},
    {"predicted-reference", unusual, "the reference is a prediction of voxtrain's"},
    {"near-plan", unusual},
    {"no-geometry", harmful, "a file does not say how it lies in the patient"},
    {"no-spacing", harmful, "a file does not say how large its voxels are"},
    {"partial-mask", harmful, "the mask covers only a part of the scan"},
    {"missing-slices", harmful, "the series lacks slices"},
    {"empty-structure", harmful, "a structure is empty"},
    {"overlap", harmful, "structures overlap, and the smaller wins"},
    {"frame-of-reference", harmful, "the channels have different frames of reference"},
    {"modality", harmful, "a channel is of another modality than the model's"},
    {"swapped-channels", harmful, "the channels look swapped"},
    {"intensity-scale", harmful, "a channel is on another scale than the model's"},
    {"own-prediction", harmful, "a file is a prediction of voxtrain's"},
    {"unused-column", harmful},
    {"leak", harmful},
    {"other-scan", harmful, "the store has another scan of this name"},
    {"unlinked-groups", harmful},
    {"missing-folds", harmful},
    {"other-plan", harmful},
    {"trained-on", harmful, "the model was trained on this scan or its patient"},
}};

Doubt merged(const Doubts& alike) {
  Doubt all = alike.front();
  std::set<std::string> seen(all.cases.begin(), all.cases.end());
  for (const Doubt& one : alike) {
    std::ranges::copy_if(one.cases, std::back_inserter(all.cases),
                         [&](const std::string& name) { return seen.insert(name).second; });
  }
  const auto says_the_same = [&](const Doubt& one) {
    return one.file == all.file && one.text == all.text;
  };
  if (std::ranges::all_of(alike, says_the_same)) return all;
  all.text = concat(all.cases.empty() ? concat(alike.size(), " times, ") : "",
                    kind_table[all.kind].summary, ". The first is ", alike.front().line());
  all.file.clear();
  return all;
}

}  // namespace

std::optional<Doubt::Kind> Doubt::kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kind_table, name, &Entry::name);
  if (found == kind_table.end()) return std::nullopt;
  return static_cast<Kind>(found - kind_table.begin());
}

std::vector<std::string> Doubt::names_of(Severity severity) {
  std::vector<std::string> names;
  for (const Entry& entry : kind_table) {
    if (entry.severity == severity) names.emplace_back(entry.name);
  }
  return names;
}

const char* Doubt::name() const { return kind_table[kind].name; }

Severity Doubt::severity() const { return kind_table[kind].severity; }

std::string Doubt::line() const {
  const std::size_t most = severity() == settled ? 3 : 10;
  return concat(some_of(cases, kind_table[kind].summary != nullptr ? most : 1000),
                cases.empty() ? "" : ": ", file, file.empty() ? "" : ": ", text);
}

Doubts of_case(const std::string& name, Doubts doubts) {
  for (Doubt& doubt : doubts) doubt.cases = {name};
  return doubts;
}

std::vector<std::string> lines_of(const Doubts& doubts) {
  std::vector<std::string> lines(doubts.size());
  std::ranges::transform(doubts, lines.begin(), &Doubt::line);
  return lines;
}

Doubts condensed(const Doubts& doubts) {
  std::set<std::string> said;
  std::vector<Doubts> sets;
  std::map<Doubt::Kind, std::size_t> set_of;
  for (const Doubt& doubt : doubts) {
    if (!said.insert(doubt.line()).second) continue;
    const bool stands_alone = kind_table[doubt.kind].summary == nullptr;
    const std::size_t place =
        stands_alone ? sets.size() : set_of.emplace(doubt.kind, sets.size()).first->second;
    sets.resize(std::max(sets.size(), place + 1));
    sets[place].push_back(doubt);
  }
  Doubts all;
  for (const Doubts& alike : sets) {
    const std::size_t most_in_full = alike.front().severity() == settled ? 2 : 4;
    append(all, alike.size() <= most_in_full ? alike : Doubts{merged(alike)});
  }
  return all;
}

Doubts for_the_record(Doubts doubts) {
  std::erase_if(doubts, [](const Doubt& doubt) { return doubt.severity() == settled; });
  for (Doubt& doubt : doubts) {
    const char* summary = kind_table[doubt.kind].summary;
    if (summary != nullptr && !doubt.file.empty()) doubt.text = summary;
    doubt.file = summary != nullptr ? "" : Path(doubt.file).filename();
  }
  return condensed(doubts);
}

void tell(const Doubts& doubts) {
  for (const Doubt& doubt : condensed(doubts))
    note(doubt.severity() == settled ? "note: " : "warning: ", doubt.line());
}

bool Scrutiny::finds_harm_in(const Doubt& doubt) const {
  return doubt.severity() == harmful && !only_looks && !allowed.contains(doubt.kind);
}

bool Scrutiny::refuses(const Doubt& doubt) const {
  return finds_harm_in(doubt) ||
         (is_strict && doubt.severity() != settled && !allowed.contains(doubt.kind));
}

std::string Scrutiny::refusal_of(const Doubt& doubt) const {
  return doubt.line() +
         (finds_harm_in(doubt) ? concat("; or to go on even so, give --allow ", doubt.name()) : "");
}

void check_case(const Doubts& doubts, const Scrutiny& scrutiny) {
  std::vector<std::string> refusals;
  bool is_harmful = false;
  for (Doubt doubt : doubts) {
    doubt.cases.clear();
    if (scrutiny.refuses(doubt)) refusals.push_back(scrutiny.refusal_of(doubt));
    is_harmful = is_harmful || scrutiny.finds_harm_in(doubt);
  }
  require(refusals.empty(), join(refusals, "; and "),
          is_harmful ? "" : "; correct it, or leave out --strict");
}

bool is_about_geometry(const Doubt& doubt) {
  return doubt.kind == Doubt::no_geometry || doubt.kind == Doubt::no_spacing;
}

}  // namespace voxtrain
