#include "voxtrain/image/coarsening.hpp"

#include <cmath>
#include <tuple>

namespace voxtrain {

Extent coarser_extent(const Extent& extent, const Spacing& from, const Spacing& to) {
  Extent coarse{};
  for (int axis = 0; axis < 3; ++axis)
    coarse[axis] = std::clamp(static_cast<int>(std::lround(extent[axis] * from[axis] / to[axis])),
                              1, extent[axis]);
  return coarse;
}

Coarsening::Coarsening(const Extent& fine, const Extent& coarse) {
  for (int axis = 0; axis < 3; ++axis) {
    // In units that make both kinds of voxel a whole number long.
    const std::int64_t fine_length = coarse[axis];
    const std::int64_t length = fine[axis];
    for (std::int64_t start = 0; start < length * coarse[axis]; start += length) {
      Cover& cover = covers_[axis].emplace_back();
      cover.first = static_cast<int>(start / fine_length);
      for (std::int64_t at = cover.first * fine_length; at < start + length; at += fine_length) {
        const std::int64_t shared =
            std::min(at + fine_length, start + length) - std::max(at, start);
        cover.shares.push_back(static_cast<float>(shared) / static_cast<float>(length));
      }
    }
  }
}

Box Coarsening::under(const Box& box) const {
  Box fine;
  for (int axis = 0; axis < 3; ++axis) {
    const Cover& last = covers_[axis][box.start[axis] + box.extent[axis] - 1];
    fine.start[axis] = covers_[axis][box.start[axis]].first;
    fine.extent[axis] = last.first + static_cast<int>(last.shares.size()) - fine.start[axis];
  }
  return fine;
}

template <class Visit>
void Coarsening::for_each_under(int axis, int index, const Extent& origin,
                                const Visit& visit) const {
  const Cover& cover = covers_[axis][index];
  for (int at = cover.first - origin[axis]; const float share : cover.shares) visit(at++, share);
}

void Coarsening::average(const Half* fine, std::size_t channels, const Box& box,
                         Half* coarse) const {
  const Box source = under(box);
  std::vector<float> row(source.extent[2]);
  for (std::size_t channel = 0; channel < channels; ++channel, fine += voxels(source.extent)) {
    for_each_position({box.extent[0], box.extent[1], 1}, [&](const Extent& at) {
      std::ranges::fill(row, 0.0F);
      for_each_under(0, box.start[0] + at[0], source.start, [&](int z, float of_slice) {
        for_each_under(1, box.start[1] + at[1], source.start, [&](int y, float of_row) {
          const Half* from = fine + offset_of({z, y, 0}, source.extent);
          for (std::size_t x = 0; x < row.size(); ++x) row[x] += of_slice * of_row * widen(from[x]);
        });
      });
      for (int column = box.start[2]; column < box.start[2] + box.extent[2]; ++column) {
        float mean = 0;
        for_each_under(2, column, source.start,
                       [&](int x, float share) { mean += share * row[x]; });
        *coarse++ = narrow<Half>(mean);
      }
    });
  }
}

void Coarsening::vote(const Label* fine, const Box& box, Label* coarse) const {
  const Box source = under(box);
  std::array<float, 256> weights{};
  std::vector<Label> seen;
  for_each_position(box.extent, [&](const Extent& at) {
    for_each_under(0, box.start[0] + at[0], source.start, [&](int z, float of_slice) {
      for_each_under(1, box.start[1] + at[1], source.start, [&](int y, float of_row) {
        const Label* row = fine + offset_of({z, y, 0}, source.extent);
        for_each_under(2, box.start[2] + at[2], source.start, [&](int x, float share) {
          if (weights[row[x]] == 0) seen.push_back(row[x]);
          weights[row[x]] += of_slice * of_row * share;
        });
      });
    });
    *coarse++ = std::ranges::max(seen, {}, [&](Label label) {
      return std::tuple(label != ignored_label, weights[label], label);
    });
    for (const Label label : seen) weights[label] = 0;
    seen.clear();
  });
}

}  // namespace voxtrain
