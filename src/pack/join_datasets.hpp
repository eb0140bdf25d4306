// Several datasets as one.
#pragma once

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Refuses datasets of other tasks or channels than the first.
void check_alike(std::span<const Path> paths, std::span<const Dataset> parts);

/// The `parts` have adopted the `labelling`. Each is a source that is named for its path, and that
/// name goes before those of the cases that would otherwise share one, among themselves or with a
/// case of the `store`.
Dataset join_datasets(std::span<const Path> paths, std::vector<Dataset> parts,
                      const Labelling& labelling, const StoreIndex& store);

}  // namespace voxtrain
