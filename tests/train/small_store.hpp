#pragma once

#include "support/support.hpp"
#include "voxtrain/run/settings.hpp"
#include "voxtrain/train/resolve_settings.hpp"

namespace voxtrain::testing {

inline StoreIndex small_store() {
  return {.identity = "abc",
          .plan = {.network = plan_network({{1, 1, 1}, {16, 16, 16}}), .batch_size = 9},
          .folds = 5,
          .rows = {{.geometry = {.extent = {16, 16, 16}}}}};
}

}  // namespace voxtrain::testing
