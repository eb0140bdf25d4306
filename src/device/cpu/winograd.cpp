// Of a layer's tiles and its filters, the smaller is transformed whole. The other is taken a piece
// at a time, each piece by one thread from its transform to its result, so a layer has two barriers
// and little of its data passes between cores.
#include "winograd.hpp"

#include <bit>

#include "winograd_tiles.hpp"

namespace voxtrain::cpu::winograd {
namespace {

/// `count` items in pieces of `size`.
struct Cut {
  [[nodiscard]] int pieces() const { return divide_up(count, size); }
  [[nodiscard]] Range operator[](int piece) const {
    return {piece * size, std::min(size, count - piece * size)};
  }

  int count;
  int size;
};

/// Room in the workspace for some `Matrices` of one form.
class Scratch {
 public:
  Scratch(WorkspaceLayout& workspace, const Matrices& form, int copies)
      : form_(form), part_(workspace.reserve<float>(copies * form.floats())) {}

  [[nodiscard]] Matrices in(const Memory& memory, int copy = 0) const {
    return form_.in(part_.in(memory), copy);
  }

 private:
  Matrices form_;
  WorkspaceLayout::Part<float> part_;
};

template <bool transposes_a>
void multiply(const Matrices& a, const Matrices& b, const Matrices& c, int rows, int columns,
              int depth, bool accumulate = false) {
  parallel_vectors(a.points, [&]<class V>(std::int64_t point, V) {
    Product<transposes_a>{a.of(point), b.of(point), c.of(point), rows, columns, depth, accumulate}
        .template run<V>();
  });
}

/// The channels in a piece of a filter.
constexpr int slab = 2 * panel;

/// The tiles in a piece of a tensor. More would push their matrices out of the cache, and fewer
/// would not repay reading the filters.
int chunk_tiles(int channels) { return std::clamp(channels / 32 * 12, 24, 96); }

struct Direction {
  std::array<Tensor, 2> sources;
  std::array<Tensor, 2> targets;
  bool reversed;
  bool accumulate;
  bool frozen;
};

template <class Method>
Kernel convolve(const Method& tiles, const Tensor& weights, const Direction& way) {
  const int sources = way.reversed ? weights.batch : weights.channels;
  const int targets = way.reversed ? weights.channels : weights.batch;
  const bool has_few_tiles = tiles.count() < targets;
  const Cut chunks{tiles.count(),
                   has_few_tiles ? tiles.count() : chunk_tiles(std::min(sources, targets))};
  const Cut slabs{targets, has_few_tiles ? slab : targets};
  const Pieces pieces(chunks.pieces() * slabs.pieces());

  const Matrices filter_form = Matrices::by_panels(Method::points, sources, slabs.size);
  WorkspaceLayout workspace;
  const Scratch filters(workspace, filter_form,
                        way.frozen      ? 0
                        : has_few_tiles ? pieces.slots()
                                        : 1);
  const Scratch inputs(workspace, Matrices::by_rows(Method::points, chunks.size, sources),
                       has_few_tiles ? 1 : pieces.slots());
  const Scratch products(workspace, Matrices::by_rows(Method::points, chunks.size, slabs.size),
                         pieces.slots());
  const std::size_t kept_bytes =
      way.frozen ? slabs.pieces() * filter_form.floats() * sizeof(float) : 0;
  const std::shared_ptr<std::byte> kept = allocate_block(kept_bytes);

  const auto run = [=, are_kept = false](const Memory& memory) mutable {
    const auto filters_of = [&](int piece, int slot) {
      const Matrices to = way.frozen ? filter_form.in(reinterpret_cast<float*>(kept.get()), piece)
                                     : filters.in(memory, slot);
      if (!are_kept) tiles.spread_filters(memory, way.reversed, slabs[piece], to);
      return to;
    };
    const auto inputs_of = [&](int piece, int slot) {
      tiles.template spread<true>(way.sources, memory, chunks[piece], inputs.in(memory, slot));
      return inputs.in(memory, slot);
    };
    const Matrices shared = has_few_tiles ? inputs_of(0, 0) : filters_of(0, 0);
    pieces.run([&](int piece, int slot) {
      const Range chunk = chunks[has_few_tiles ? 0 : piece];
      const Range channels = slabs[has_few_tiles ? piece : 0];
      multiply<false>(has_few_tiles ? shared : inputs_of(piece, slot),
                      has_few_tiles ? filters_of(piece, slot) : shared, products.in(memory, slot),
                      chunk.count, channels.count, sources);
      tiles.gather(products.in(memory, slot), way.targets, memory, chunk, channels, way.accumulate);
    });
    are_kept = way.frozen;
  };
  return {workspace.bytes(), run, kept_bytes};
}

/// A piece is a slab of the filter, over all tiles.
template <class Method>
Kernel weight_gradient_by_slabs(const Method& tiles, const Convolution& op) {
  const Range all{0, tiles.count()};
  const Cut slabs{op.weights.channels, slab};
  const Pieces pieces(slabs.pieces());
  WorkspaceLayout workspace;
  const Scratch inputs(workspace, Matrices::by_panels(Method::points, all.count, slabs.count), 1);
  const Scratch outputs(workspace, Matrices::by_panels(Method::points, all.count, op.weights.batch),
                        1);
  const Scratch sums(workspace, Matrices::by_panels(Method::points, op.weights.batch, slab),
                     pieces.slots());
  return {workspace.bytes(), [=](const Memory& memory) {
            tiles.template spread<true>({op.input, op.skip}, memory, all, inputs.in(memory));
            tiles.template spread<false>({op.output}, memory, all, outputs.in(memory));
            pieces.run([&](int piece, int slot) {
              Matrices own_inputs = inputs.in(memory);
              own_inputs.first.values = own_inputs.first.at(0, slabs[piece].first);
              multiply<true>(outputs.in(memory), own_inputs, sums.in(memory, slot),
                             op.weights.batch, slabs[piece].count, all.count);
              tiles.add_filter_gradients(sums.in(memory, slot), 1, memory, slabs[piece]);
            });
          }};
}

/// A piece is a group of tiles, with sums of its own for the whole filter.
template <class Method>
Kernel weight_gradient_by_groups(const Method& tiles, const Convolution& op, int group_count) {
  constexpr int most_tiles = 36;
  const Range channels{0, op.weights.channels};
  const Cut groups{tiles.count(), divide_up(tiles.count(), group_count)};
  const int chunk = divide_up(groups.size, divide_up(groups.size, most_tiles));
  const Pieces pieces(groups.pieces());
  WorkspaceLayout workspace;
  const Scratch inputs(workspace, Matrices::by_panels(Method::points, chunk, channels.count),
                       pieces.slots());
  const Scratch outputs(workspace, Matrices::by_panels(Method::points, chunk, op.weights.batch),
                        pieces.slots());
  const Scratch sums(workspace,
                     Matrices::by_panels(Method::points, op.weights.batch, channels.count),
                     groups.pieces());
  return {workspace.bytes(), [=](const Memory& memory) {
            pieces.run([&](int group, int slot) {
              const Cut chunks{groups[group].count, chunk};
              for (int i = 0; i < chunks.pieces(); ++i) {
                const Range own{groups[group].first + chunks[i].first, chunks[i].count};
                tiles.template spread<true>({op.input, op.skip}, memory, own,
                                            inputs.in(memory, slot));
                tiles.template spread<false>({op.output}, memory, own, outputs.in(memory, slot));
                multiply<true>(outputs.in(memory, slot), inputs.in(memory, slot),
                               sums.in(memory, group), op.weights.batch, channels.count, own.count,
                               i > 0);
              }
            });
            tiles.add_filter_gradients(sums.in(memory), groups.pieces(), memory, channels);
          }};
}

/// The time, in multiplications. The two factors are fitted to measurements.
template <class Method>
double cost(const Method& tiles, const Tensor& weights) {
  constexpr double tile_transform = 10;
  constexpr double filter_transform = 50;
  const double pairs = static_cast<double>(weights.channels) * weights.batch;
  const double channels = weights.channels + weights.batch;
  return Method::points *
         (tiles.count() * (pairs + tile_transform * channels) + filter_transform * pairs);
}

/// Calls `use(tiles)` with the quickest method.
template <class Use>
auto with_tiles(const Convolution& op, const Use& use) {
  if (op.weights.extent[0] == 1) return use(Tiles<Flat, Four>(op));
  if (op.stride[0] == 2) return use(Tiles<Strided, Strided>(op));
  if (op.stride[1] == 2) return use(Tiles<Four, Strided>(op));
  const Tiles<Four, Four> large(op);
  const Tiles<Two, Two> small(op);
  return cost(large, op.weights) < cost(small, op.weights) ? use(large) : use(small);
}

bool has_a_method(const Convolution& op) {
  const Extent& kernel = op.weights.extent;
  if (kernel == Extent{1, 3, 3}) return op.padding == Extent{0, 1, 1} && voxels(op.stride) == 1;
  return kernel == Extent{3, 3, 3} && op.padding == Extent{1, 1, 1} &&
         (voxels(op.stride) == 1 || op.stride == Extent{1, 2, 2} || op.stride == Extent{2, 2, 2});
}

}  // namespace

double speed_up(const Convolution& op) {
  const bool has_whole_panels = op.input.channels % panel == 0 &&
                                op.weights.channels % panel == 0 && op.output.channels % panel == 0;
  if (!has_whole_panels || !has_a_method(op)) return 0;
  return static_cast<double>(op.output.batch * op.output.voxels() * op.weights.elements()) /
         with_tiles(op, [&](const auto& tiles) { return cost(tiles, op.weights); });
}

Kernel make_kernel(const ConvForward& op) {
  return with_tiles(op, [&](const auto& tiles) {
    return convolve(tiles, op.weights,
                    {{op.input, op.skip}, {op.output}, false, op.accumulate, op.frozen});
  });
}

Kernel make_kernel(const ConvDataGradient& op) {
  return with_tiles(op, [&](const auto& tiles) {
    return convolve(tiles, op.weights,
                    {{op.output}, {op.input, op.skip}, true, op.accumulate, false});
  });
}

Kernel make_kernel(const ConvWeightGradient& op) {
  return with_tiles(op, [&](const auto& tiles) {
    // Their number follows from the shapes alone, since the sums' order does from it.
    const unsigned groups = std::bit_floor(static_cast<unsigned>(
        std::min(8, tiles.count() / std::max(op.weights.batch, op.weights.channels))));
    return groups < 2 ? weight_gradient_by_slabs(tiles, op)
                      : weight_gradient_by_groups(tiles, op, static_cast<int>(groups));
  });
}

}  // namespace voxtrain::cpu::winograd
