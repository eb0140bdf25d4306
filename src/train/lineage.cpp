#include "lineage.hpp"

namespace voxtrain {

std::vector<std::size_t> training_rows(const StoreIndex& store, int fold) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < store.rows.size(); ++row) {
    if (fold == all_folds || (store.rows[row].trains_in >> static_cast<unsigned>(fold) & 1U) != 0)
      rows.push_back(row);
  }
  return rows;
}

Lineage lineage_of(const StoreIndex& store, int fold) {
  // Having seen a scan without its labels does not flatter a score on it.
  if (!traits_of(store.task()).has_labels) return {.stores = {store.identity}};
  Lineage unsorted{.stores = {store.identity}, .has_gaps = store.fingerprints.hashes.empty()};
  for (const std::size_t row : training_rows(store, fold))
    std::ranges::copy(store.keys_of(row), std::back_inserter(unsorted.cases));
  if (!store.groups.empty() && !store.group_key.empty()) unsorted.group_keys = {store.group_key};
  Lineage lineage;
  lineage.add(unsorted);
  return lineage;
}

Lineage lineage_from(const Settings& settings, const StoreIndex& store) {
  if (settings.store_identity != store.identity) {
    StoreIndex then = store;
    return then.go_back_to(settings.store_identity) ? lineage_from(settings, then)
                                                    : Lineage::unknown();
  }
  Lineage lineage = lineage_of(store, settings.fold);
  if (!settings.init_from.empty()) lineage.add(Lineage::unknown());
  return lineage;
}

Caveats caveats_for(const Lineage& lineage, const StoreIndex& store,
                    const std::vector<std::size_t>& rows) {
  const Fingerprints& fingerprints = store.fingerprints;
  const bool has_hashes = !fingerprints.hashes.empty();
  const auto is_this_store = [&](const std::string& identity) {
    return identity == store.identity ||
           std::ranges::count(store.earlier, identity, &Edition::identity) > 0;
  };
  const bool has_other_key =
      !store.groups.empty() && std::ranges::any_of(lineage.group_keys, [&](const std::string& key) {
        return key != store.group_key;
      });
  Caveats caveats{.leaves_out = true,
                  .may_be_trained_on = (lineage.has_gaps || !has_hashes || has_other_key) &&
                                       !std::ranges::all_of(lineage.stores, is_this_store)};
  const std::vector<std::int32_t> groups = group_numbers(store.groups);
  const auto is_known = [&](std::size_t row) {
    return std::ranges::any_of(store.keys_of(row),
                               [&](std::uint64_t key) { return lineage.has(key); });
  };
  // Whatever the keys, a patient is known by any of the scans that this store has.
  std::set<std::int32_t> known_groups;
  for (std::size_t row = 0; row < groups.size(); ++row) {
    if (is_known(row)) known_groups.insert(groups[row]);
  }
  Mean ignored;
  for (const std::size_t row : rows) {
    caveats.trained_on.push_back(
        (groups.empty() ? is_known(row) : known_groups.contains(groups[row])) ? 1 : 0);
    caveats.voxels.push_back(store.identity_of(row).voxels);
    caveats.references.push_back(store.reference_of(row));
    if (!groups.empty()) caveats.groups.push_back(groups[row]);
    for (const auto& [name, cells] : store.columns) caveats.columns[name].push_back(cells[row]);
    if (has_hashes && store.plan.ignored)
      ignored.add(fingerprints.of(row)[fingerprints.layout.ignored_share()]);
  }
  if (store.plan.ignored) caveats.ignored_share = ignored.value();
  return caveats;
}

}  // namespace voxtrain
