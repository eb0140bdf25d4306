// The loss of overlapping regions.
#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain::cpu {
namespace {

constexpr std::int64_t region_block_voxels = 1024;

/// Calls `body(element of the logits, region, whether the voxel is in it)` over [first, last) of a
/// sample, but for the ignored voxels and the regions that weigh nothing.
template <class Body>
void for_each_term(const Regions& op, const Memory& memory, int sample, std::int64_t first,
                   std::int64_t last, const Body& body) {
  const int regions = op.logits.channels;
  const Label* labels = memory.at<Label>(op.labels) + sample * op.labels.voxels();
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  for (std::int64_t voxel = first; voxel < last; ++voxel) {
    const Label label = labels[label_voxel(voxel, op.logits.extent, op.labels.extent)];
    if (label == ignored_label) continue;
    const auto* members = memory.at<std::uint8_t>(op.members) + label * regions;
    for (int region = 0; region < regions; ++region) {
      if (emphasis[region] > 0)
        body((sample * op.logits.voxels() + voxel) * regions + region, region,
             members[region] != 0);
    }
  }
}

template <class T>
void find_region_sums(const RegionLoss& op, const Memory& memory, DiceSums* scratch, int sample) {
  const int regions = op.logits.channels;
  const float threshold = threshold_of(op, memory, sample);
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  parallel_blocks(
      op.logits.voxels(), region_block_voxels, [&](std::int64_t first, std::int64_t last) {
        DiceSums* sums = scratch + first / region_block_voxels * (regions + 1);
        std::fill_n(sums, regions + 1, DiceSums{});
        for_each_term(op, memory, sample, first, last,
                      [&](std::int64_t element, int region, bool is_true) {
                        const float logit = widen(memory.at<T>(op.logits)[element]);
                        const float probability = sigmoid(logit);
                        sums[region].overlap += is_true ? probability : 0;
                        sums[region].volume += op.objective.volume(probability, is_true ? 1 : 0);
                        sums[regions].overlap +=
                            emphasis[region] *
                            op.objective.term(binary_cross_entropy(logit, is_true), threshold);
                        sums[regions].volume += 1;
                      });
      });
  DiceSums* totals = memory.at<DiceSums>(op.sums) + sample * (regions + 1);
  for (int entry = 0; entry <= regions; ++entry) {
    double overlap = 0;
    double volume = 0;
    for (std::int64_t block = 0; block < divide_up(op.logits.voxels(), region_block_voxels);
         ++block) {
      overlap += scratch[block * (regions + 1) + entry].overlap;
      volume += scratch[block * (regions + 1) + entry].volume;
    }
    totals[entry] = {static_cast<float>(overlap), static_cast<float>(volume)};
  }
}

template <class T>
void write_region_gradient(const RegionLossGradient& op, const Memory& memory, int sample) {
  const int regions = op.logits.channels;
  const DiceSums* sums = memory.at<DiceSums>(op.sums) + sample * (regions + 1);
  std::array<DiceSlope, max_classes> slopes;
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  const DiceTerm dice(op.objective, sums, 0, regions, 1, emphasis);
  for (int region = 0; region < regions; ++region) slopes[region] = dice.slope(region);
  const float threshold = threshold_of(op, memory, sample);
  const float of_error = per_term(sums, regions);
  T* gradient = memory.at<T>(op.gradient);
  parallel_blocks(
      op.logits.voxels(), region_block_voxels, [&](std::int64_t first, std::int64_t last) {
        std::fill_n(gradient + (sample * op.logits.voxels() + first) * regions,
                    (last - first) * regions, T{});
        for_each_term(
            op, memory, sample, first, last, [&](std::int64_t element, int region, bool is_true) {
              const float logit = widen(memory.at<T>(op.logits)[element]);
              gradient[element] = narrow<T>(
                  op.weight * region_logit_gradient(
                                  logit, is_true, slopes[region],
                                  emphasis[region] * of_error *
                                      region_term_slope(op.objective, threshold, logit, is_true)));
            });
      });
}

}  // namespace

Kernel make_kernel(const RegionLoss& op) {
  WorkspaceLayout workspace;
  const auto sums = workspace.reserve<DiceSums>(divide_up(op.logits.voxels(), region_block_voxels) *
                                                (op.logits.channels + 1));
  const auto find =
      op.logits.type == DType::bf16 ? find_region_sums<Bf16> : find_region_sums<float>;
  return {workspace.bytes(), [=](const Memory& memory) {
            for (int sample = 0; sample < op.logits.batch; ++sample)
              find(op, memory, sums.in(memory), sample);
          }};
}

Kernel make_kernel(const RegionLossGradient& op) {
  const auto write =
      op.logits.type == DType::bf16 ? write_region_gradient<Bf16> : write_region_gradient<float>;
  return {.run = [=](const Memory& memory) {
    for (int sample = 0; sample < op.logits.batch; ++sample) write(op, memory, sample);
  }};
}

}  // namespace voxtrain::cpu
