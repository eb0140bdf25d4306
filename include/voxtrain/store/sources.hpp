// A store's cases by the dataset that they came from, and by the labels that were drawn in them.
#pragma once

#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// By name. A store of one dataset has one source, with no name.
std::map<std::string, std::vector<std::size_t>> rows_by_source(const StoreIndex& store);

/// What folds get equal shares of.
struct Stratum {
  int source = 0;
  int answer = 0;  ///< see `StoreTask::strata`
  int rarest_drawn = 0;
  auto operator<=>(const Stratum&) const = default;
};
std::vector<Stratum> strata_of(const StoreIndex& store);

/// With the cases of a small source, or of a label that few have drawn, several times. A source's
/// share then grows as the square root of its size.
std::vector<std::size_t> balanced(const StoreIndex& store, const std::vector<std::size_t>& rows);

/// A line for each source, with the labels that it draws. Empty if there is nothing to tell apart.
std::string describe_sources(const StoreIndex& store);

}  // namespace voxtrain
