// Arrays as they lie in HDF5, MATLAB and NumPy files.
#pragma once

#include <memory>
#include <set>

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// FILE.h5:DATASET[17], in which the last two parts may be left out.
struct ArrayName {
  /// Nothing for a path that names no array.
  static std::optional<ArrayName> of(const Path& path);

  Path file;
  std::string dataset;
  std::optional<std::uint64_t> entry;  ///< along the first axis
};

/// Stands for every entry, in a manifest.
constexpr std::string_view every_entry = "[*]";
/// What the user says of arrays.
struct ArrayGeometry {
  std::optional<Spacing> spacing;  ///< of those that have none
  std::string axes;                ///< of z, y, x and c; slowest first
  bool expects_volumes = false;    ///< so that no short axis is taken for colours
};

struct ArrayShape {
  std::vector<std::int64_t> sizes;  ///< slowest first
  std::string type;                 ///< empty if it is not of numbers
  std::vector<double> spacing;      ///< in millimetres and in the order of its axes, if it has one
  bool is_from_matlab = false;      ///< which has a picture's rows fastest
};

class ArrayFile;

/// Keeps the last few files open, since thousands of cases may lie in one.
class ArrayReader {
 public:
  std::vector<std::string> datasets_in(const Path& file);
  /// Of one entry, if the name has one.
  ArrayShape shape_of(ArrayName name);
  Scan read_scan(ArrayName name, const ArrayGeometry& geometry);
  /// Of an array or an entry that is a single one.
  float read_number(ArrayName name);

 private:
  /// Fills in the dataset, if the file has only one.
  ArrayFile& open(ArrayName& name);
  ArrayFile& open(const Path& file, bool is_shared);

  std::vector<std::pair<Path, std::shared_ptr<ArrayFile>>> open_;
  std::set<Path> closed_;  ///< of files that many cases share
  std::size_t most_open_ = 8;
};

/// Each entry, if `path` ends in `every_entry`; otherwise only itself.
std::vector<Path> entries_of(const Path& path, ArrayReader& arrays);

}  // namespace voxtrain
