#include "voxtrain/image/components.hpp"

#include <limits>

namespace voxtrain {

template <class Voxel>
Components::Components(const Volume<Voxel>& mask, const std::vector<int>& values, bool are_one)
    : width_(mask.extent[2]) {
  std::vector<bool> is_wanted(std::size_t{std::numeric_limits<Voxel>::max()} + 1);
  for (const int value : values) is_wanted[value] = true;
  const int rows = mask.extent[1];
  for (std::int64_t row = 0; row < std::int64_t{mask.extent[0]} * rows; ++row) {
    const Voxel* line = &mask.values[row * width_];
    for (int x = 0, end = 0; x < width_; x = end) {
      while (end < width_ && line[end] == line[x]) ++end;
      if (is_wanted[line[x]])
        runs_.push_back({static_cast<std::uint16_t>(x), static_cast<std::uint16_t>(end),
                         static_cast<std::uint16_t>(are_one ? values.front() : line[x]),
                         static_cast<std::uint32_t>(runs_.size())});
      if (are_one && x > 0 && is_wanted[line[x]] && is_wanted[line[x - 1]])
        runs_.back().parent = root_of(runs_.size() - 2);
    }
    row_starts_.push_back(runs_.size());
    const std::int64_t y = row % rows;
    if (y > 0) join_rows(row, row - 1);
    for (std::int64_t near = std::max<std::int64_t>(y - 1, 0);
         row >= rows && near <= y + 1 && near < rows; ++near)
      join_rows(row, row - rows - y + near);
  }
  number_pieces();
}

template Components::Components(const Volume<std::uint8_t>&, const std::vector<int>&, bool);
template Components::Components(const Volume<std::uint16_t>&, const std::vector<int>&, bool);

std::uint32_t Components::root_of(std::uint32_t run) {
  while (runs_[run].parent != run) run = runs_[run].parent = runs_[runs_[run].parent].parent;
  return run;
}

void Components::join_rows(std::int64_t row, std::int64_t earlier) {
  std::uint32_t from = row_starts_[earlier];
  for (std::uint32_t run = row_starts_[row]; run < row_starts_[row + 1]; ++run) {
    while (from < row_starts_[earlier + 1] && runs_[from].end < runs_[run].first) ++from;
    for (std::uint32_t other = from;
         other < row_starts_[earlier + 1] && runs_[other].first <= runs_[run].end; ++other) {
      if (runs_[other].value == runs_[run].value) runs_[root_of(run)].parent = root_of(other);
    }
  }
}

void Components::number_pieces() {
  constexpr std::uint32_t unnumbered = UINT32_MAX;
  piece_of_.assign(runs_.size(), unnumbered);

  for (std::uint32_t run = 0; run < runs_.size(); ++run) {
    std::uint32_t& piece = piece_of_[root_of(run)];
    if (piece == unnumbered) {
      piece = pieces_.size();
      pieces_.push_back({runs_[run].value});
    }
    piece_of_[run] = piece;
    pieces_[piece_of_[run]].voxels += runs_[run].end - runs_[run].first;
  }
}

void Components::for_each_run(
    const std::function<void(std::size_t, std::int64_t, int)>& visit) const {
  for (std::int64_t row = 0; row + 1 < std::ssize(row_starts_); ++row) {
    for (std::uint32_t run = row_starts_[row]; run < row_starts_[row + 1]; ++run)
      visit(piece_of_[run], row * width_ + runs_[run].first, runs_[run].end - runs_[run].first);
  }
}

}  // namespace voxtrain
