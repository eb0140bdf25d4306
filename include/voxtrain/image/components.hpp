// Connected components, as a union of the runs of one value along each row.
#pragma once

#include <functional>
#include <vector>

#include "voxtrain/image/volume.hpp"

namespace voxtrain {

/// The 26-connected pieces of some values of a mask, in the order of their first voxels.
class Components {
 public:
  struct Piece {
    int value = 0;
    std::int64_t voxels = 0;
  };

  /// If the values `are_one`, as a region's are, every piece has the first.
  template <class Voxel>
  Components(const Volume<Voxel>& mask, const std::vector<int>& values, bool are_one = false);

  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
  /// Calls `visit(piece, first voxel, count)` for each run along a row.
  void for_each_run(const std::function<void(std::size_t, std::int64_t, int)>& visit) const;

 private:
  struct Run {
    std::uint16_t first;
    std::uint16_t end;
    std::uint16_t value;
    std::uint32_t parent;
  };

  std::uint32_t root_of(std::uint32_t run);
  void join_rows(std::int64_t row, std::int64_t earlier);
  void number_pieces();

  int width_;
  std::vector<Run> runs_;
  std::vector<std::uint32_t> row_starts_{0};
  std::vector<std::uint32_t> piece_of_;  ///< by run
  std::vector<Piece> pieces_;
};

}  // namespace voxtrain
