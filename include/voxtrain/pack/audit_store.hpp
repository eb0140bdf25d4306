#pragma once

#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Each names its cases. They are few, however many cases they name.
Doubts audit_store(const StoreIndex& index);

}  // namespace voxtrain
