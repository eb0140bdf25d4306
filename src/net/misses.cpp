#include "voxtrain/net/misses.hpp"

#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain {

std::vector<Miss> misses_of_labels(Executable& executable, const TrainingGraph& step, int first) {
  const std::vector<DiceSums> all = executable.read<DiceSums>(step.sums);
  const int outputs = step.logits.front().channels;
  std::vector<Miss> misses;
  for (std::size_t start = 0; start < all.size(); start += outputs + 1) {
    misses.resize(misses.size() + first);
    // The Dice of a sliver at the patch's edge says little, but a large lesion must not say all.
    for (const DiceSums& sums : std::span(all).subspan(start + first, outputs - first))
      misses.push_back(sums.overlap > 0 ? Miss{1 - soft_dice(sums), std::sqrt(sums.volume)}
                                        : Miss());
  }
  return misses;
}

std::vector<Miss> misses_of_answers(Executable& executable, const TrainingGraph& step,
                                    Readout readout) {
  const Tensor& logits = step.logits.front();
  const std::vector<float> truths = executable.read<float>(step.labels);
  std::vector<Miss> misses;
  with_activation_type(logits.type, [&]<class T>(T /*type*/) {
    const std::vector<T> values = executable.read<T>(logits);
    for (std::size_t i = 0; i < truths.size(); ++i) {
      const float logit = widen(values[i / logits.channels * logits.pitch + i % logits.channels]);
      misses.push_back(
          {std::abs((readout == Readout::sigmoid ? sigmoid(logit) : logit) - truths[i])});
    }
  });
  return misses;
}

}  // namespace voxtrain
