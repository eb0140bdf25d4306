#pragma once

#include "voxtrain/api/session.hpp"
#include "voxtrain/pack/pack.hpp"

namespace voxtrain::api {

/// Makes a store, or finishes one. With `plan_from`, a run or a model, the data is prepared as that
/// saw it.
StoreIndex pack(Session& session, PackOptions options,
                const std::optional<std::string>& plan_from = {});

/// The dataset's new and corrected cases enter a finished store, whose plan and folds stay.
StoreIndex add_cases(Session& session, const PackOptions& options);

/// `names` has commas between them.
StoreIndex remove_cases(Session& session, const PackOptions& options, const std::string& names);

}  // namespace voxtrain::api
