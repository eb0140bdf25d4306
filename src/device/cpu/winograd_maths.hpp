// Winograd's F(m, 3), y = Aᵀ[(G g) ⊙ (Bᵀ d)] (Lavin and Gray, 2016): m outputs of a three-tap
// filter from m + 2 products. Each method gives the transforms along one axis, whose input has a
// value for each point.
#pragma once

#include <array>
#include <tuple>

#include "panels.hpp"

namespace voxtrain::cpu::winograd {

/// F(4, 3) at the points 0, ±a, ±b and ∞. Reciprocal a and b near these round far less than the
/// usual 1 and 2 (Alam et al., 2022), which matters once three axes are nested.
struct Four {
  static constexpr int outputs = 4;
  static constexpr int stride = 1;
  static constexpr int taps = 3;
  static constexpr int points = 6;

  static constexpr float a = 0.625F;
  static constexpr float b = 1 / a;
  static constexpr float aa = a * a;
  static constexpr float bb = b * b;
  static constexpr float weight_a = 1 / (2 * aa * (aa - bb));
  static constexpr float weight_b = 1 / (2 * bb * (bb - aa));

  /// Bᵀ
  static constexpr auto spread_input = [](const auto& d) {
    const auto even_a = d[4] - bb * d[2];
    const auto odd_a = d[3] - bb * d[1];
    const auto even_b = d[4] - aa * d[2];
    const auto odd_b = d[3] - aa * d[1];
    return std::array{d[0] + d[4] - (aa + bb) * d[2],
                      even_a + a * odd_a,
                      even_a - a * odd_a,
                      even_b + b * odd_b,
                      even_b - b * odd_b,
                      d[1] + d[5] - (aa + bb) * d[3]};
  };

  /// G
  static constexpr auto spread_filter = [](const auto& g) {
    const auto even_a = weight_a * g[0] + weight_a * aa * g[2];
    const auto odd_a = weight_a * a * g[1];
    const auto even_b = weight_b * g[0] + weight_b * bb * g[2];
    const auto odd_b = weight_b * b * g[1];
    return std::array{g[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, g[2]};
  };

  /// Gᵀ
  static constexpr auto gather_filter = [](const auto& u) {
    const auto even_a = u[1] + u[2];
    const auto even_b = u[3] + u[4];
    return std::array{u[0] + weight_a * even_a + weight_b * even_b,
                      weight_a * a * (u[1] - u[2]) + weight_b * b * (u[3] - u[4]),
                      u[5] + weight_a * aa * even_a + weight_b * bb * even_b};
  };

  /// A
  static constexpr auto spread_output = [](const auto& y) {
    const auto even_a = y[0] + aa * y[2];
    const auto odd_a = y[1] + aa * y[3];
    const auto even_b = y[0] + bb * y[2];
    const auto odd_b = y[1] + bb * y[3];
    return std::array{
        y[0], even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b, y[3]};
  };

  /// Aᵀ
  static constexpr auto gather_output = [](const auto& m) {
    const auto even_a = m[1] + m[2];
    const auto odd_a = m[1] - m[2];
    const auto even_b = m[3] + m[4];
    const auto odd_b = m[3] - m[4];
    return std::array{m[0] + even_a + even_b, a * odd_a + b * odd_b, aa * even_a + bb * even_b,
                      m[5] + a * aa * odd_a + b * bb * odd_b};
  };
};

/// F(2, 3) at the points 0, ±1 and ∞. It saves less, but its filters are a third the size.
struct Two {
  static constexpr int outputs = 2;
  static constexpr int stride = 1;
  static constexpr int taps = 3;
  static constexpr int points = 4;

  static constexpr auto spread_input = [](const auto& d) {
    return std::array{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]};
  };
  static constexpr auto spread_filter = [](const auto& g) {
    const auto even = 0.5F * (g[0] + g[2]);
    return std::array{g[0], even + 0.5F * g[1], even - 0.5F * g[1], g[2]};
  };
  static constexpr auto gather_filter = [](const auto& u) {
    const auto even = 0.5F * (u[1] + u[2]);
    return std::array{u[0] + even, 0.5F * (u[1] - u[2]), even + u[3]};
  };
  static constexpr auto spread_output = [](const auto& y) {
    return std::array{y[0], y[0] + y[1], y[0] - y[1], y[1]};
  };
  static constexpr auto gather_output = [](const auto& m) {
    return std::array{m[0] + m[1] + m[2], m[1] - m[2] + m[3]};
  };
};

/// Four outputs at stride 2, from nine products for twelve. The middle tap meets the odd inputs
/// directly, and the outer two meet the even ones by F(4, 2) at ±a, ±b and ∞.
struct Strided {
  static constexpr int outputs = 4;
  static constexpr int stride = 2;
  static constexpr int taps = 3;
  static constexpr int points = 9;

  static constexpr float a = Four::a;
  static constexpr float b = Four::b;
  static constexpr float aa = a * a;
  static constexpr float bb = b * b;
  static constexpr float weight = 1 / (2 * (aa - bb));

  static constexpr auto spread_input = [](const auto& d) {
    const auto even_a = d[4] - bb * d[0];
    const auto odd_a = d[6] - bb * d[2];
    const auto even_b = d[4] - aa * d[0];
    const auto odd_b = d[6] - aa * d[2];
    return std::array{even_a + b * odd_a,
                      even_a - b * odd_a,
                      even_b + a * odd_b,
                      even_b - a * odd_b,
                      d[0] + d[8] - (aa + bb) * d[4],
                      d[1],
                      d[3],
                      d[5],
                      d[7]};
  };

  static constexpr auto spread_filter = [](const auto& g) {
    const auto even = weight * g[0];
    return std::array{even + weight * a * g[2],
                      even - weight * a * g[2],
                      -even - weight * b * g[2],
                      -even + weight * b * g[2],
                      g[2],
                      g[1],
                      g[1],
                      g[1],
                      g[1]};
  };

  static constexpr auto gather_filter = [](const auto& u) {
    return std::array{weight * (u[0] + u[1] - u[2] - u[3]), u[5] + u[6] + u[7] + u[8],
                      u[4] + weight * a * (u[0] - u[1]) - weight * b * (u[2] - u[3])};
  };

  static constexpr auto spread_output = [](const auto& y) {
    const auto outer = Four::spread_output(y);
    return std::array{outer[1], outer[2], outer[3], outer[4], outer[5], y[0], y[1], y[2], y[3]};
  };

  static constexpr auto gather_output = [](const auto& m) {
    const auto outer = Four::gather_output(std::array{m[5], m[0], m[1], m[2], m[3], m[4]});
    return std::array{outer[0], outer[1] + m[6], outer[2] + m[7], outer[3] + m[8]};
  };
};

/// For an axis along which the filter has one tap.
struct Flat {
  static constexpr int outputs = 1;
  static constexpr int stride = 1;
  static constexpr int taps = 1;
  static constexpr int points = 1;

  static constexpr auto spread_input = [](const auto& same) { return same; };
  static constexpr auto spread_filter = spread_input;
  static constexpr auto gather_filter = spread_input;
  static constexpr auto spread_output = spread_input;
  static constexpr auto gather_output = spread_input;
};

/// Transforms one panel-wide line of `count` values, from `read(i, lane)` to `write(i, lane, v)`.
template <class V, int count, class Transform, class Read, class Write>
void transform_line(const Transform& transform, const Read& read, const Write& write) {
  VOXTRAIN_UNROLL
  for (int lane = 0; lane < panel; lane += lanes<V>) {
    std::array<V, count> line;
    VOXTRAIN_UNROLL
    for (int i = 0; i < count; ++i) line[i] = read(i, lane);
    const auto result = transform(line);
    constexpr int results = std::tuple_size_v<decltype(result)>;
    VOXTRAIN_UNROLL
    for (int i = 0; i < results; ++i) write(i, lane, result[i]);
  }
}

/// Transforms a box of `depth` × `side` × `side` panels along all three axes. The values come from
/// `read(z, y, x, lane)`, and go to `write(z, y, x, lane, value)`.
template <class V, int depth, int side, class AlongZ, class InPlane, class Read, class Write>
void transform_box(const AlongZ& along_z, const InPlane& in_plane, const Read& read,
                   const Write& write) {
  constexpr int new_side = std::tuple_size_v<decltype(in_plane(std::array<float, side>{}))>;
  alignas(sizeof(float) * panel) float box[depth][std::max(side, new_side)][new_side][panel];
  for (int z = 0; z < depth; ++z) {
    for (int y = 0; y < side; ++y) {
      transform_line<V, side>(
          in_plane, [&](int x, int lane) { return read(z, y, x, lane); },
          [&](int x, int lane, const V& value) { store(&box[z][y][x][lane], value); });
    }
    for (int x = 0; x < new_side; ++x) {
      transform_line<V, side>(
          in_plane, [&](int y, int lane) { return load<V>(&box[z][y][x][lane]); },
          [&](int y, int lane, const V& value) { store(&box[z][y][x][lane], value); });
    }
  }
  for (int y = 0; y < new_side; ++y) {
    for (int x = 0; x < new_side; ++x) {
      transform_line<V, depth>(
          along_z, [&](int z, int lane) { return load<V>(&box[z][y][x][lane]); },
          [&](int z, int lane, const V& value) { write(z, y, x, lane, value); });
    }
  }
}

}  // namespace voxtrain::cpu::winograd
