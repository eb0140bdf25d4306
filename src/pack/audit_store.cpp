#include <algorithm>
#include <cmath>

#include "voxtrain/cases/audit.hpp"
#include "voxtrain/pack/pack.hpp"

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

}  // namespace

Doubts audit_store(const StoreIndex& index) {
  const Fingerprints& prints = index.fingerprints;
  const Measures& layout = prints.layout;
  const std::vector<Quartiles> norms = prints.norms(layout.count());
  Doubts doubts;
  for (std::size_t i = 0; i < layout.channels; ++i) {
    const std::string& name = index.plan.channels[i].name;
    if (norms[Measures::channel(i) + Measures::width].high == 0) {
      doubts.push_back(
          doubt_of({}, Doubt::odd_case, "channel ", i, " (", name, ") is blank in most cases"));
    } else if (normalisation_named(name) == Normalisation::clipped &&
               norms[Measures::channel(i) + Measures::low].low >= 0) {
      doubts.push_back(doubt_of({}, Doubt::odd_case, "channel ", i, " (", name,
                                ") has no values below 0, so it may not be in Hounsfield units; "
                                "scans to predict must be on the same scale"));
    }
  }
  std::vector<double> presence(layout.labels);
  for (std::size_t i = 1; i < layout.labels; ++i) {
    double count = 0;
    for (std::size_t row = 0; row < index.rows.size(); ++row)
      count += std::isnan(prints.of(row)[layout.label(i) + Measures::volume]) ? 0 : 1;
    presence[i] = count / static_cast<double>(index.rows.size());
    if (count == 0 && index.plan.regions.empty())
      doubts.push_back(doubt_of({}, Doubt::labels, "no mask has label ", index.plan.labels[i].value,
                                " (", index.plan.labels[i].name, "), so it cannot be learnt"));
  }

  std::map<std::string, std::vector<std::pair<std::string, Oddity>>> by_kind;
  for (std::size_t row = 0; row < index.rows.size(); ++row) {
    for (const Oddity& oddity : audit_case(prints.of(row), index.plan, norms, layout, presence))
      by_kind[oddity.kind].emplace_back(index.names[row], oddity);
  }
  for (auto& [kind, cases] : by_kind) add_kind(doubts, cases);
  return doubts;
}

}  // namespace voxtrain
