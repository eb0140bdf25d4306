#include "voxtrain/infer/member.hpp"

#include "voxtrain/image/coarsening.hpp"

namespace voxtrain {
namespace {

/// A slab at a time, since the stored case may not fit in memory.
std::vector<Half> averaged_to(const Extent& extent, const PreparedCase& stored,
                              std::size_t channels) {
  constexpr int slab = 16;
  const Coarsening coarsening(stored.extent, extent);
  std::vector<Half> all(voxels(extent) * channels);
  std::vector<Half> fine;
  for (int z = 0; z < extent[0] && stored.keep_going(); z += slab) {
    const Box box{{z, 0, 0}, {std::min(slab, extent[0] - z), extent[1], extent[2]}};
    const Box source = coarsening.under(box);
    fine.resize(voxels(source.extent) * channels);
    stored.read(source, fine.data());
    share_out(box.extent[0] * static_cast<std::int64_t>(channels),
              [&](std::int64_t task, std::int64_t last) {
                for (; task < last; ++task) {
                  const std::int64_t channel = task / box.extent[0];
                  const Box slice{{z + static_cast<int>(task % box.extent[0]), 0, 0},
                                  {1, extent[1], extent[2]}};
                  const Extent first = coarsening.under(slice).start_in(source);
                  coarsening.average(
                      &fine[channel * voxels(source.extent) + offset_of(first, source.extent)], 1,
                      slice, &all[channel * voxels(extent) + offset_of(slice.start, extent)]);
                }
              });
  }
  return all;
}

}  // namespace

Extent Member::extent_of(const Extent& stored) const {
  return coarser_extent(stored, plan_.stored_spacing(), plan_.spacing);
}

void Member::open(const PreparedCase& stored, const Extent& grid, std::span<const Member> earlier) {
  scan_ = stored;
  scan_.extent = extent_of(stored.extent);
  const auto alike = std::ranges::find(earlier, scan_.extent,
                                       [](const Member& other) { return other.scan_.extent; });
  if (alike != earlier.end()) {
    scan_ = alike->scan_;
  } else if (scan_.extent != stored.extent) {
    averaged_ = averaged_to(scan_.extent, stored, plan_.network.input_channels);
    scan_.read = [this](const Box& box, Half* image) {
      copy_channels(averaged_, scan_.extent, box, image);
    };
  }
  grid_ = grid;
  map_.reset();
  if (grid != scan_.extent) map_.emplace(grid, scan_.extent);
}

void Member::start(const Band& band) {
  band_ = own_band_ = band;
  if (map_) {
    own_band_.first = map_->cell_at({0, band.first, 0})[1].low;
    own_band_.rows =
        map_->cell_at({0, band.first + band.rows - 1, 0})[1].high + 1 - own_band_.first;
  }
  slices_taken_ = slices_given_ = 0;
  windows.start(scan_.extent, own_band_);
}

bool Member::add_next_slice(float share, std::span<float> sums) {
  if (!map_) return windows.add_next_slice(scan_, share, sums);
  const int z = slices_given_++;
  const Extent own{plan_.network.classes, own_band_.rows, scan_.extent[2]};
  while (slices_taken_ <= map_->cell_at({z, 0, 0})[0].high) {
    std::vector<float>& slice = slices_[slices_taken_++ % 2];
    slice.assign(voxels(own), 0);
    if (!windows.add_next_slice(scan_, share, slice)) return false;
  }
  const Extent size{own[0], band_.rows, grid_[2]};
  share_voxels(voxels(size), 1, [&](std::int64_t i, std::int64_t last) {
    for (; i < last; ++i) {
      const Extent at = position_of(i, size);
      sums[i] +=
          interpolate(map_->cell_at({z, band_.first + at[1], at[2]}), [&](const Extent& from) {
            return slices_[from[0] % 2]
                          [offset_of({at[0], from[1] - own_band_.first, from[2]}, own)];
          });
    }
  });
  return true;
}

void Member::close() {
  scan_ = {};
  averaged_ = std::vector<Half>();
}

}  // namespace voxtrain
