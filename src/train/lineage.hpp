// Which cases a run trains on, and which its weights have met before.
#pragma once

#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Rows of the store.
std::vector<std::size_t> training_rows(const StoreIndex& store, int fold);

Lineage lineage_of(const StoreIndex& store, int fold);

/// That of a run that recorded none, so far as its settings tell.
Lineage lineage_from(const Settings& settings, const StoreIndex& store);

/// For the scores of a model of that lineage on those rows.
Caveats caveats_for(const Lineage& lineage, const StoreIndex& store,
                    const std::vector<std::size_t>& rows);

}  // namespace voxtrain
