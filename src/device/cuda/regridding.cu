// Pooling, upsampling and padding. A thread gathers what one pack of its grid meets on the other.
#include "packs.cuh"
#include "voxtrain/graph/grid_maths.hpp"

namespace voxtrain::cuda {
namespace {

template <class T>
struct TwoGrids {
  TwoGrids(const Memory& memory, const GridMap& grid_map, const Tensor& filled, const Tensor& read)
      : map(grid_map),
        own(memory, filled),
        other(memory, read),
        own_extent(filled.extent),
        other_extent(read.extent) {}

  /// Calls `body(voxel, its position, pack)` for this thread's share of its sample.
  template <class Body>
  __device__ void for_each_pack(const Body& body) const {
    for_each_item(own.voxels * own.packs, [&](std::int64_t item) {
      body(item / own.packs, position_of(item / own.packs, own_extent),
           static_cast<int>(item % own.packs));
    });
  }

  GridMap map;
  Packed<T> own;
  Packed<T> other;
  Extent own_extent;
  Extent other_extent;
};

template <class T>
struct BlendVoxels {
  __device__ void operator()() const {
    const GridMap& map = grids.map;
    grids.for_each_pack([&](std::int64_t voxel, const Extent& at, int pack) {
      Lanes sums{};
      map.for_each_met(at, [&](const Extent& met) {
        const float weight = map.weight(0, at[0], met[0]) * map.weight(1, at[1], met[1]) *
                             map.weight(2, at[2], met[2]);
        const Pack<T> values = grids.other.at(offset_of(met, grids.other_extent), pack);
        for_each_lane([&](int lane) { sums[lane] += weight * widen(values.lanes[lane]); });
      });
      grids.own.at(voxel, pack) = make_pack<T>([&](int lane) { return sums[lane]; });
    });
  }

  TwoGrids<T> grids;
};

template <class T>
struct FindLargest {
  __device__ void operator()() const {
    grids.for_each_pack([&](std::int64_t voxel, const Extent& at, int pack) {
      Lanes best{};
      Lanes taps{};
      bool is_first = true;
      grids.map.for_each_met(at, [&](const Extent& source) {
        const Pack<T> values = grids.other.at(offset_of(source, grids.other_extent), pack);
        for_each_lane([&](int lane) {
          if (!is_first && !beats(widen(values.lanes[lane]), best[lane])) return;
          best[lane] = widen(values.lanes[lane]);
          taps[lane] = grids.map.tap(at, source);
        });
        is_first = false;
      });
      grids.own.at(voxel, pack) = make_pack<T>([&](int lane) { return best[lane]; });
      winners.at(voxel, pack) = make_pack<float>([&](int lane) {
        return pack * pack_channels + lane < winners.channels ? taps[lane] : 0;
      });
    });
  }

  TwoGrids<T> grids;
  Packed<float> winners;
};

template <class T>
struct ReturnToWinners {
  __device__ void operator()() const {
    grids.for_each_pack([&](std::int64_t voxel, const Extent& at, int pack) {
      Lanes sums{};
      grids.map.for_each_met(at, [&](const Extent& window) {
        const Pack<T> gradient = grids.other.at(offset_of(window, grids.other_extent), pack);
        const Pack<float> taps = winners.at(offset_of(window, grids.other_extent), pack);
        const float tap = grids.map.tap(window, at);
        for_each_lane([&](int lane) {
          sums[lane] += taps.lanes[lane] == tap ? widen(gradient.lanes[lane]) : 0;
        });
      });
      grids.own.at(voxel, pack) = make_pack<T>([&](int lane) { return sums[lane]; });
    });
  }

  TwoGrids<T> grids;
  Packed<float> winners;
};

/// `winners` is the body's other member, if it has one.
template <template <class> class Body, class... Winners>
Kernel gathering_kernel(const Launcher& launcher, const Window& op, const GridMap& map,
                        const Winners&... winners) {
  const Tensor own = map.backward ? op.input : op.output;
  const Tensor other = map.backward ? op.output : op.input;
  const int blocks = blocks_for(launcher, own.voxels() * own.pitch / pack_channels, own.batch);
  return {.run = [=](const Memory& memory) {
    if (own.type == DType::bf16) {
      launch(launcher, blocks, own.batch,
             Body<Bf16>{{memory, map, own, other}, Packed<float>(memory, winners)...});
    } else {
      launch(launcher, blocks, own.batch,
             Body<float>{{memory, map, own, other}, Packed<float>(memory, winners)...});
    }
  }};
}

}  // namespace

Kernel make_kernel(const Regrid& op, const Launcher& launcher) {
  return gathering_kernel<BlendVoxels>(launcher, op, {op, false, op.rule});
}

Kernel make_kernel(const RegridGradient& op, const Launcher& launcher) {
  return gathering_kernel<BlendVoxels>(launcher, op, {op, true, op.rule});
}

Kernel make_kernel(const MaxPool& op, const Launcher& launcher) {
  return gathering_kernel<FindLargest>(launcher, op, {op, false}, op.winners);
}

Kernel make_kernel(const MaxPoolGradient& op, const Launcher& launcher) {
  return gathering_kernel<ReturnToWinners>(launcher, op, {op, true}, op.winners);
}

}  // namespace voxtrain::cuda
