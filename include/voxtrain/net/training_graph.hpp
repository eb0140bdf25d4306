#pragma once

#include <optional>

#include "voxtrain/graph/executable.hpp"
#include "voxtrain/graph/parameters.hpp"
#include "voxtrain/graph/split.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {

struct StepSpec {
  NetworkPlan network;
  Optimiser optimiser;
  DType precision = DType::f32;
  int global_batch = 1;
  int micro_batch = 1;
  /// With none, there is no augmentation, and the host writes `input` and `labels` itself.
  std::optional<Extent> largest_crop;
  /// If given, the gradients are summed over so many.
  std::optional<int> ranks;
  /// This rank has no sample, and only takes part in the sums.
  bool stands_by = false;
  Objective objective;
  Split split;
  bool can_probe = false;
  std::vector<std::string> frozen;  ///< patterns of the parameters that do not learn
  bool weighs_outputs = false;      ///< by the crops' `emphasis`
  bool has_undrawn_labels = false;  ///< which that gives no weight
};

/// A pattern may have `*` and `?`, and also stands for all names that go on from it after a dot.
bool is_matched(const std::string& name, const std::string& pattern);

/// A training step as data. A step runs `accumulate` for each micro-batch but the last, then
/// `accumulate_last`, which also sums the gradients over the ranks, then `update`.
struct TrainingGraph {
  TrainingGraph(const StepSpec& spec, const DeviceTraits& device);

  /// Writes what stays the same in every step.
  void write_constants(Executable& executable) const;
  void write_parameters(Executable& executable, std::vector<float> values) const;

  Graph graph;
  Parameters parameters;
  CropInputs crops;
  Tensor input;    ///< this part's
  Tensor labels;   ///< likewise
  Tensor members;  ///< of the regions, if there are any
  std::vector<std::uint8_t> member_table;
  std::vector<Tensor> logits;
  Update state;

  ProgramId accumulate = 0;
  ProgramId accumulate_last = 0;
  ProgramId update = 0;
  /// If it `can_probe`: the forward pass alone, which changes nothing that is learnt.
  ProgramId probe = 0;
  Tensor sums;  ///< of the finest output's loss, which a probe leaves for the host
};

/// What a step takes of the device's memory; see `memory_needed` for `limit`.
std::size_t step_memory(const StepSpec& spec, Device& device, std::size_t limit);

/// Whether a step of one sample at a time fits the device.
bool step_fits(StepSpec spec, Device& device);

/// The largest micro-batch that divides `samples`, is no more than `most` and fits the device.
/// If not even one sample fits, the error gives the size, and a patch or a split that would.
int fit_micro_batch(StepSpec spec, int samples, int most, Device& device);

}  // namespace voxtrain
