#pragma once

#include "voxtrain/cases/arrays.hpp"

namespace voxtrain {

class ArrayFile {
 public:
  virtual ~ArrayFile() = default;

  [[nodiscard]] virtual std::vector<std::string> datasets() const = 0;
  virtual ArrayShape shape_of(const std::string& dataset) = 0;
  /// With the last axis fastest. `values` has the size of the array, or of the entry.
  virtual void read(const ArrayName& name, std::span<float> values) = 0;
};

std::unique_ptr<ArrayFile> open_hdf5(const Path& file, bool is_shared);
/// A .npy file, whose one dataset has no name, or a .npz file.
std::unique_ptr<ArrayFile> open_numpy(const Path& file, bool is_archive);

}  // namespace voxtrain
