#include "distances.hpp"

#include <cmath>
#include <limits>

namespace voxtrain {
namespace {

constexpr float far = std::numeric_limits<float>::infinity();

/// One axis of an exact distance transform: the lower envelope of a parabola for each voxel of a
/// line (Felzenszwalb and Huttenlocher, 2012).
class Envelope {
 public:
  void transform(float* line, std::int64_t stride, int count, double step) {
    parabolas_.clear();
    for (int i = 0; i < count; ++i) {
      if (line[i * stride] < far) add({i * step, line[i * stride], -far});
    }
    if (parabolas_.empty()) return;
    auto lowest = parabolas_.begin();
    for (int i = 0; i < count; ++i) {
      while (lowest + 1 != parabolas_.end() && lowest[1].from < i * step) ++lowest;
      const double offset = i * step - lowest->centre;
      line[i * stride] = static_cast<float>(lowest->height + offset * offset);
    }
  }

 private:
  struct Parabola {
    double centre;
    double height;
    double from;  ///< where it becomes the lowest
  };

  void add(Parabola next) {
    for (; !parabolas_.empty(); parabolas_.pop_back()) {
      const Parabola& last = parabolas_.back();
      next.from =
          (next.centre + last.centre + (next.height - last.height) / (next.centre - last.centre)) /
          2;
      if (next.from > last.from) break;
    }
    parabolas_.push_back(next);
  }

  std::vector<Parabola> parabolas_;
};

}  // namespace

Flags surface_of(const Flags& shape, bool is_2d) {
  const Extent& extent = shape.extent;
  const int border = is_2d ? 0 : 1;
  const std::int64_t slice = offset_of({border, 0, 0}, extent);
  Flags surface = shape;
  for_each_position({extent[0] - 2 * border, extent[1] - 2, 1}, [&](const Extent& row) {
    const std::int64_t first = offset_of({row[0] + border, row[1] + 1, 0}, extent);
    const std::uint8_t* in = &shape.values[first];
    std::uint8_t* out = &surface.values[first];
    for (int x = 1, width = extent[2]; x < width - 1; ++x)
      out[x] = in[x] & ~(in[x - 1] & in[x + 1] & in[x - width] & in[x + width] & in[x - slice] &
                         in[x + slice]);
  });
  return surface;
}

std::vector<float> distances_between(const Flags& from, const Flags& to, const Spacing& spacing) {
  const Extent& extent = to.extent;
  Volume<float> squares(extent);
  std::ranges::transform(to.values, squares.values.begin(),
                         [](std::uint8_t flag) { return flag != 0 ? 0 : far; });
  Envelope envelope;
  // The axis along which memory lies comes last, since only the rows with a voxel of `from` need
  // it.
  for (int axis = 0; axis < 2; ++axis) {
    Extent lines = extent;
    Extent unit{};
    lines[axis] = unit[axis] = 1;
    for_each_position(lines, [&](const Extent& start) {
      envelope.transform(&squares.at(start), offset_of(unit, extent), extent[axis], spacing[axis]);
    });
  }
  std::vector<float> distances;
  for (std::size_t row = 0; row < from.values.size(); row += extent[2]) {
    if (std::count(&from.values[row], &from.values[row] + extent[2], 1) == 0) continue;
    envelope.transform(&squares.values[row], 1, extent[2], spacing[2]);
    for (std::size_t i = row; i < row + extent[2]; ++i) {
      if (from.values[i] != 0) distances.push_back(std::sqrt(squares.values[i]));
    }
  }
  return distances;
}

}  // namespace voxtrain
