// A store seen at a coarser spacing than it was packed at.
#pragma once

#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

/// The index that the store would have at `spacing`, for all but reading its files.
StoreIndex index_at(const StoreIndex& store, const Spacing& spacing);

/// The cases of `view`, averaged from those of `store` as they are first asked for. It keeps up to
/// `cache_bytes` of them.
std::unique_ptr<CaseSource> coarse_cases(const StoreIndex& store, const CaseSource& source,
                                         const StoreIndex& view, std::int64_t cache_bytes);

}  // namespace voxtrain
