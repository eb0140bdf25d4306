#include <algorithm>
#include <cmath>

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/cases/audit.hpp"
#include "voxtrain/pack/pack.hpp"
#include "voxtrain/store/sources.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain {
namespace {

/// The worst few of a kind in full, and the rest by name.
void add_kind(Doubts& doubts, std::vector<std::pair<std::string, Oddity>>& cases) {
  std::ranges::stable_sort(cases, std::greater{},
                           [](const auto& entry) { return entry.second.degree; });
  const std::size_t in_full = cases.size() <= 3 ? cases.size() : 2;
  std::vector<std::string> rest;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (i < in_full)
      doubts.push_back(doubt_of({cases[i].first}, Doubt::odd_case, cases[i].second.text));
    if (i >= in_full) rest.push_back(cases[i].first);
  }
  if (!rest.empty())
    doubts.push_back(doubt_of(rest, Doubt::odd_case, "these too have ", cases.front().second.kind));
}

Fingerprints fingerprints_of(const StoreIndex& index, const std::vector<std::size_t>& rows) {
  Fingerprints some{index.fingerprints.layout};
  for (const std::size_t row : rows) {
    some.hashes.push_back(index.fingerprints.hashes[row]);
    std::ranges::copy(index.fingerprints.of(row), std::back_inserter(some.measures));
  }
  return some;
}

/// With regions, a value may be in several; it counts as drawn only where they all were.
bool is_label_drawn(const StoreIndex& index, std::size_t row, std::size_t label) {
  if (index.plan.regions.empty()) return index.is_drawn_in_reference(row, label);
  for (std::size_t i = 0; i < index.plan.regions.size(); ++i) {
    if (!index.is_drawn_in_reference(row, i) &&
        std::ranges::count(index.plan.network.regions[i], label) > 0)
      return false;
  }
  return true;
}

/// An organ is in one or two pieces, of much the same size in everyone, and a scan of the usual
/// field has it. So where many such scans that have other labels lack it, nobody drew it there.
std::vector<std::string> cases_that_seem_undrawn(const StoreIndex& index,
                                                 const std::vector<std::size_t>& rows,
                                                 std::size_t label, const Fingerprints& with_it) {
  const Fingerprints& prints = index.fingerprints;
  const std::vector<Quartiles> norms = with_it.norms(prints.layout.count());
  const Quartiles& volume = norms[prints.layout.label(label) + Measures::volume];
  if (with_it.hashes.size() < 3 || volume.high > 2 * volume.low) return {};
  std::vector<std::string> names;
  for (const std::size_t row : rows) {
    bool has_others = false;
    for (std::size_t other = 1; other < prints.layout.labels; ++other)
      has_others = has_others || has_label(index, row, other);
    const auto spans_the_field = [&](int axis) {
      return prints.of(row)[Measures::size(axis)] >= 0.7 * norms[Measures::size(axis)].low;
    };
    if (has_others && is_label_drawn(index, row, label) && !has_label(index, row, label) &&
        std::ranges::all_of(std::array{0, 1, 2}, spans_the_field))
      names.push_back(index.names[row]);
  }
  return names.size() >= 3 && 10 * names.size() > rows.size() ? names : std::vector<std::string>();
}

void audit_channels(const StoreIndex& index, const std::vector<Quartiles>& norms,
                    const std::string& where, Doubts& doubts) {
  for (std::size_t i = 0; i < index.plan.channels.size(); ++i) {
    const std::string& name = index.plan.channels[i].name;
    if (norms[Measures::channel(i) + Measures::width].high == 0) {
      doubts.push_back(doubt_of({}, Doubt::odd_case, "channel ", i, " (", name,
                                ") is blank in most cases", where));
    } else if (normalisation_named(name) == Normalisation::clipped &&
               norms[Measures::channel(i) + Measures::low].low >= 0) {
      doubts.push_back(doubt_of(
          {}, Doubt::odd_case, "channel ", i, " (", name, ") has no values below 0", where,
          ", so it may not be in Hounsfield units; scans to predict must be on the same scale"));
    }
  }
}

using OdditiesByKind = std::map<std::string, std::vector<std::pair<std::string, Oddity>>>;

/// A case is compared with the others of its source.
void audit_cases(const StoreIndex& index, const std::vector<std::size_t>& rows,
                 const std::vector<Quartiles>& norms, OdditiesByKind& found) {
  const Measures& layout = index.fingerprints.layout;
  std::vector<Mean> shares(layout.labels);
  for (const std::size_t row : rows) {
    for (std::size_t i = 1; i < layout.labels; ++i) {
      if (is_label_drawn(index, row, i)) shares[i].add(has_label(index, row, i) ? 1 : 0);
    }
  }
  std::vector<double> presence(layout.labels);
  for (const std::size_t row : rows) {
    for (std::size_t i = 1; i < layout.labels; ++i)
      presence[i] = is_label_drawn(index, row, i) ? shares[i].value() : std::nan("");
    for (const Oddity& oddity :
         audit_case(index.fingerprints.of(row), index.plan, norms, layout, presence))
      found[oddity.kind].emplace_back(index.names[row], oddity);
  }
}

void audit_labels(const StoreIndex& index, Doubts& doubts) {
  const Fingerprints& prints = index.fingerprints;
  const auto sources = rows_by_source(index);
  for (std::size_t i = 1; i < prints.layout.labels && index.plan.regions.empty(); ++i) {
    const std::string label =
        concat("label ", index.plan.labels[i].value, " (", index.plan.labels[i].name, ')');
    std::vector<std::size_t> having;
    std::size_t in_pieces = 0;
    for (std::size_t row = 0; row < index.rows.size(); ++row) {
      if (has_label(index, row, i)) having.push_back(row);
      in_pieces += prints.pieces[row * prints.layout.labels + i] > 2 ? 1 : 0;
    }
    if (having.empty())
      doubts.push_back(
          doubt_of({}, Doubt::labels, "no mask has ", label, ", so it cannot be learnt"));
    if (2 * in_pieces >= having.size()) continue;
    constexpr std::size_t enough = 200;
    having.resize(std::min(having.size(), enough));
    const Fingerprints with_it = fingerprints_of(index, having);
    for (const auto& [source, rows] : sources) {
      if (const auto names = cases_that_seem_undrawn(index, rows, i, with_it); !names.empty())
        doubts.push_back(doubt_of(names, Doubt::labels, "lack ", label,
                                  ", which looks like an organ that their scans hold, and will "
                                  "teach that it is background; "
                                  "if it was not drawn there, list what was under labels_drawn"));
    }
  }
}

}  // namespace

Doubts audit_store(const StoreIndex& index) {
  Doubts doubts;
  OdditiesByKind oddities;
  for (const auto& [source, rows] : rows_by_source(index)) {
    const std::vector<Quartiles> norms =
        fingerprints_of(index, rows).norms(index.fingerprints.layout.count());
    audit_channels(index, norms, source.empty() ? "" : " in " + source, doubts);
    audit_cases(index, rows, norms, oddities);
  }
  audit_labels(index, doubts);
  for (auto& [kind, cases] : oddities) add_kind(doubts, cases);
  return doubts;
}

}  // namespace voxtrain
