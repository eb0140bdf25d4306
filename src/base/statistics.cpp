#include "voxtrain/base/statistics.hpp"

#include "voxtrain/base/random.hpp"

namespace voxtrain {

std::vector<Estimate> bootstrap(
    std::size_t cases, const std::function<std::vector<double>(std::span<const int>)>& statistics) {
  constexpr int resamples = 1000;
  std::vector<int> times(cases, 1);
  const std::vector<double> values = statistics(times);
  std::vector<std::vector<double>> draws(values.size());
  Random random(0);
  for (int resample = 0; resample < resamples && cases > 1; ++resample) {
    std::ranges::fill(times, 0);
    for (std::size_t i = 0; i < cases; ++i) ++times[random.below(std::ssize(times))];
    const std::vector<double> drawn = statistics(times);
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      if (!std::isnan(drawn[i])) draws[i].push_back(drawn[i]);
    }
  }
  std::vector<Estimate> estimates;
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::ranges::sort(draws[i]);
    estimates.push_back(draws[i].empty() ? Estimate{values[i]}
                                         : Estimate{values[i], quantile(draws[i], 0.025),
                                                    quantile(draws[i], 0.975)});
  }
  return estimates;
}

}  // namespace voxtrain
