// The products as AVX-512 cuts them up, which a processor without it would otherwise never run.
#include "../../../src/device/cpu/panels.hpp"

#include <gtest/gtest.h>

#include "../../../src/device/cpu/parallel.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::cpu {
namespace {

/// Small whole numbers, whose sums are exact. The panels lie apart.
struct RandomMatrix {
  RandomMatrix(Random& random, int rows, int columns)
      : values(round_up(columns, panel) * (rows + 1)) {
    for (float& value : values) value = static_cast<float>(random.below(9) - 4);
    matrix = {values.data(), panel, (rows + 1) * panel};
  }

  std::vector<float> values;
  Matrix matrix{};
};

template <class V, bool transposes_a>
void check_product(Random& random) {
  const auto rows = static_cast<int>(1 + random.below(40));
  const auto columns = static_cast<int>(panel * (1 + random.below(5)));
  const auto depth =
      static_cast<int>(transposes_a ? 1 + random.below(40) : panel * (1 + random.below(3)));
  const bool accumulate = random.chance(0.5F);
  const RandomMatrix a(random, transposes_a ? depth : rows, transposes_a ? rows : depth);
  const RandomMatrix b(random, depth, columns);
  const RandomMatrix c(random, rows, columns);
  std::vector<float> expected = c.values;
  for_each_position({1, rows, columns}, [&](const Extent& at) {
    float& sum = expected[c.matrix.at(at[1], at[2]) - c.values.data()];
    if (!accumulate) sum = 0;
    for (int i = 0; i < depth; ++i)
      sum +=
          *(transposes_a ? a.matrix.at(i, at[1]) : a.matrix.at(at[1], i)) * *b.matrix.at(i, at[2]);
  });
  Product<transposes_a>{a.matrix, b.matrix, c.matrix, rows, columns, depth, accumulate}
      .template run<V>();
  EXPECT_EQ(c.values, expected) << rows << " by " << columns << " by " << depth;
}

TEST(Panels, MultiplyAnyShapeWithEitherWidthOfVector) {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    check_product<Floats8, false>(random);
    check_product<Floats8, true>(random);
    check_product<Floats16, false>(random);
    check_product<Floats16, true>(random);
  }
}

}  // namespace
}  // namespace voxtrain::cpu
