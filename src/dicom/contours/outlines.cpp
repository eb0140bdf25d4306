#include <bit>

#include "writing.hpp"

namespace voxtrain::dicom {
namespace {

enum Way : std::uint8_t { east, south, west, north };
constexpr std::array<PixelCorner, 4> ways{{{0, 1}, {1, 0}, {0, -1}, {-1, 0}}};

/// The edges that leave each corner, as a bit for each way. The inside is on an edge's right.
class Edges {
 public:
  explicit Edges(const Volume<std::uint8_t>& slice)
      : slice_(slice), leaving_({1, slice.extent[1] + 1, slice.extent[2] + 1}) {
    for_each_position(slice.extent, [&](const Extent& at) {
      const int y = at[1];
      const int x = at[2];
      if (!is_inside(y, x)) return;
      if (!is_inside(y - 1, x)) add({y, x}, east);
      if (!is_inside(y, x + 1)) add({y, x + 1}, south);
      if (!is_inside(y + 1, x)) add({y + 1, x + 1}, west);
      if (!is_inside(y, x - 1)) add({y + 1, x}, north);
    });
  }

  /// Calls `visit(corner)` in memory order for each that still has an edge by then.
  template <class Visit>
  void for_each_start(const Visit& visit) {
    for_each_position(leaving_.extent, [&](const Extent& at) {
      if (leaving_.at(at) != 0) visit(PixelCorner{at[1], at[2]});
    });
  }

  [[nodiscard]] bool is_inside(int y, int x) const {
    return contains(slice_.extent, {0, y, x}) && slice_.at({0, y, x}) != 0;
  }

  /// Both ways, from the top of a hole up to the next edge.
  void slit_from(PixelCorner corner) {
    for (auto& [y, x] = corner; is_inside(y - 1, x - 1) && is_inside(y - 1, x); --y) {
      add({y, x}, north);
      add({y - 1, x}, south);
    }
  }

  /// Takes away every edge that is joined to `start`, as one closed path (Hierholzer's), backwards.
  std::vector<PixelCorner> take_path(const PixelCorner& start) {
    std::vector<PixelCorner> path;
    for (std::vector trail{start}; !trail.empty();) {
      const auto [y, x] = trail.back();
      std::uint8_t& bits = leaving_.at({0, y, x});
      if (bits == 0) {
        path.push_back(trail.back());
        trail.pop_back();
        continue;
      }
      const PixelCorner& way = ways[std::countr_zero(bits)];
      bits &= bits - 1U;
      trail.push_back({y + way[0], x + way[1]});
    }
    return path;
  }

 private:
  void add(const PixelCorner& from, Way way) { leaving_.at({0, from[0], from[1]}) |= 1U << way; }

  const Volume<std::uint8_t>& slice_;
  Volume<std::uint8_t> leaving_;
};

/// Of a path that ends where it starts, at a turn.
std::vector<PixelCorner> turns_of(const std::vector<PixelCorner>& path) {
  std::vector turns{path.front()};
  for (std::size_t i = 1; i + 1 < path.size(); ++i) {
    if (path[i - 1][0] + path[i + 1][0] != 2 * path[i][0] ||
        path[i - 1][1] + path[i + 1][1] != 2 * path[i][1])
      turns.push_back(path[i]);
  }
  return turns;
}

}  // namespace

std::vector<std::vector<PixelCorner>> outlines_of(const Volume<std::uint8_t>& slice) {
  Edges plain(slice);
  Edges slit = plain;
  plain.for_each_start([&](const PixelCorner& corner) {
    if (!plain.is_inside(corner[0], corner[1])) slit.slit_from(corner);
    plain.take_path(corner);
  });
  std::vector<std::vector<PixelCorner>> outlines;
  slit.for_each_start(
      [&](const PixelCorner& corner) { outlines.push_back(turns_of(slit.take_path(corner))); });
  return outlines;
}

}  // namespace voxtrain::dicom
