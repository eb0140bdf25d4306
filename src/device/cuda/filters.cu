// Between the fp32 master weights and the form in which cuDNN takes filters and gives their
// gradients.
#include "packs.cuh"

namespace voxtrain::cuda {
namespace {

/// A thread for each pack of the packed filter. With `adds`, master += packed; otherwise packed =
/// master.
template <class T, bool adds>
struct ConvertFilter {
  __device__ void operator()() const {
    for_each_item(packed_rows * packs, [&](std::int64_t index) {
      // A row is one tap of one output channel; the padding's rows come last.
      const std::int64_t row = index / packs;
      const int first = static_cast<int>(index % packs) * pack_channels;
      const auto is_real = [&](int lane) { return row < master_rows && first + lane < channels; };
      float* values = master + (is_real(0) ? row * pitch + first : 0);
      const bool is_whole =
          is_real(0) && channels % pack_channels == 0 && pitch % pack_channels == 0;

      Pack<float> wide =
          is_whole ? *reinterpret_cast<Pack<float>*>(values)
                   : make_pack<float>([&](int lane) { return is_real(lane) ? values[lane] : 0; });
      if constexpr (adds) {
        const Pack<T> gradient = packed[index];
        for_each_lane([&](int lane) {
          wide.lanes[lane] += widen(gradient.lanes[lane]);
          if (!is_whole && is_real(lane)) values[lane] = wide.lanes[lane];
        });
        if (is_whole) *reinterpret_cast<Pack<float>*>(values) = wide;
      } else {
        packed[index] = make_pack<T>([&](int lane) { return wide.lanes[lane]; });
      }
    });
  }

  float* master;
  std::int64_t master_rows;
  int channels;
  int pitch;
  Pack<T>* packed;
  std::int64_t packed_rows;
  int packs;
};

template <class T, bool adds>
void convert_filter(const Launcher& launcher, const FilterCopies& filter) {
  const Tensor& master = filter.master_form;
  const Tensor& packed = filter.packed_form;
  launch(launcher, blocks_for(launcher, packed.elements() / pack_channels), 1,
         ConvertFilter<T, adds>{filter.master, master.batch * master.voxels(), master.channels,
                                master.pitch, reinterpret_cast<Pack<T>*>(filter.packed),
                                packed.batch * packed.voxels(), packed.pitch / pack_channels});
}

}  // namespace

void pack_filter(const Launcher& launcher, const FilterCopies& filter) {
  filter.packed_form.type == DType::bf16 ? convert_filter<Bf16, false>(launcher, filter)
                                         : convert_filter<float, false>(launcher, filter);
}

void add_packed_filter(const Launcher& launcher, const FilterCopies& filter) {
  filter.packed_form.type == DType::bf16 ? convert_filter<Bf16, true>(launcher, filter)
                                         : convert_filter<float, true>(launcher, filter);
}

}  // namespace voxtrain::cuda
