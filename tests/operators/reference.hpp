// Every operation as plain float64 loops, written from its definition and sharing no arithmetic
// with the devices. Like the rest of this folder, it needs only the standard library.
#pragma once

#include <map>
#include <vector>

#include "voxtrain/base/files.hpp"
#include "voxtrain/graph/graph.hpp"

namespace voxtrain::testing {

class Reference {
 public:
  /// What was never written is NaN.
  std::vector<double>& buffer_of(const Tensor& tensor);
  /// A tensor outside the graph, which lasts until the next is asked for.
  Tensor scratch_like(Tensor form);
  double& at(const Tensor& tensor, std::int64_t element);
  double& at(const Tensor& tensor, int sample, const Extent& position, int channel);

  /// Sets every element to `value(sample, position, channel)`, and the padding to zero.
  template <class Value>
  void fill(const Tensor& tensor, const Value& value) {
    for (int sample = 0; sample < tensor.batch; ++sample) {
      for_each_position(tensor.extent, [&](const Extent& position) {
        for (int channel = 0; channel < tensor.pitch; ++channel) {
          const double result = channel < tensor.channels ? value(sample, position, channel) : 0.0;
          at(tensor, sample, position, channel) = rounds ? rounded(result, tensor.type) : result;
        }
      });
    }
  }

  template <class Record>
  const Record& record(const Tensor& tensor, int index) const {
    return reinterpret_cast<const Record*>(records.at(tensor.buffer).data())[index];
  }

  void run(const Ops& ops);
  static double rounded(double value, DType type);

  std::map<int, std::vector<double>> values;
  std::map<int, Bytes> records;
  /// Whether results are rounded to their tensor's type. Finite differences need them not to be.
  bool rounds = true;
  /// How many ranks hold the same values.
  int ranks = 1;
};

/// Calls `visit(sample, position, channel)` for each element but the padding.
template <class Visit>
void for_each_element(const Tensor& tensor, const Visit& visit) {
  for (int sample = 0; sample < tensor.batch; ++sample) {
    for_each_position(tensor.extent, [&](const Extent& position) {
      for (int channel = 0; channel < tensor.channels; ++channel) visit(sample, position, channel);
    });
  }
}

std::vector<double> softmax_at(Reference& memory, const Tensor& logits, int sample,
                               const Extent& position);

void apply(Reference& memory, const Activate& op);
void apply(Reference& memory, const ActivateGradient& op);
void apply(Reference& memory, const Combine& op);
void apply(Reference& memory, const JoinChannels& op);
void apply(Reference& memory, const TakeChannels& op);
void apply(Reference& memory, const Broadcast& op);
void apply(Reference& memory, const LayerNorm& op);
void apply(Reference& memory, const LayerNormGradient& op);
void apply(Reference& memory, const Dropout& op);
void apply(Reference& memory, const Marginalise& op);
void apply(Reference& memory, const MarginaliseGradient& op);
void apply(Reference& memory, const Regrid& op);
void apply(Reference& memory, const RegridGradient& op);
void apply(Reference& memory, const MaxPool& op);
void apply(Reference& memory, const MaxPoolGradient& op);
void apply(Reference& memory, const SegmentationLoss& op);

void apply(Reference& memory, const SegmentationLossGradient& op);
void apply(Reference& memory, const RegionLoss& op);
void apply(Reference& memory, const RegionLossGradient& op);
void apply(Reference& memory, const AnswerLoss& op);
void apply(Reference& memory, const AnswerLossGradient& op);
void apply(Reference& memory, const AddLoss& op);
void apply(Reference& memory, const PollErrors& op);
void apply(Reference& memory, const FindThresholds& op);
void apply(Reference& memory, const AllReduce& op);
void apply(Reference& memory, const Exchange& op);
void apply(Reference& memory, const Wait& op);
void apply(Reference& memory, const CopySlices& op);
void apply(Reference& memory, const Clear& op);
void apply(Reference& memory, const Merge& op);
void apply(Reference& memory, const ResampleImage& op);
void apply(Reference& memory, const RestoreZeros& op);
void apply(Reference& memory, const ResampleLabels& op);
void apply(Reference& memory, const Blur& op);
void apply(Reference& memory, const LowResolution& op);
void apply(Reference& memory, const MeasurePlanes& op);
void apply(Reference& memory, const ApplyCurve& op);
void apply(Reference& memory, const RestoreMoments& op);
void apply(Reference& memory, const Interleave& op);
void apply(Reference& memory, const HideBlocks& op);
void apply(Reference& memory, const AccumulateWindow& op);

}  // namespace voxtrain::testing
