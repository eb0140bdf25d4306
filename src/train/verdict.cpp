// A network that is not yet mirrored does worse on mirrored samples, for two reasons. It has learnt
// which way things face, which holds for any case. And it has learnt its own cases by heart, which
// holds for no others. Unseen cases tell the two apart, and only the second calls for mirroring.
#include "voxtrain/train/verdict.hpp"

#include <map>

#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {
namespace {

/// In standard errors. Chance goes so far one time in twenty.
constexpr double clearly = 1.65;
/// Of mirroring. With less, the network may simply not have found yet that the side matters.
constexpr double least_cost = 0.02;

struct Measured {
  double mean = std::nan("");
  double error = std::nan("");  ///< the standard one

  [[nodiscard]] bool is_clear() const { return mean > clearly * error; }
};

/// The mean over the outputs, or over `only` one. A case's samples are alike, so it counts once in
/// the standard error.
Measured mean_of(const Probe& probe, std::optional<std::size_t> only = {}) {
  double total = 0;
  double outputs = 0;
  std::map<std::size_t, double> pulls;  // of each case, on the total
  const std::size_t end = only ? *only + 1 : probe.front().misses.size();
  for (std::size_t output = only.value_or(0); output < end; ++output) {
    const auto for_each_known = [&](const auto& body) {
      for (const auto& [row, misses] : probe) {
        if (!std::isnan(misses[output].error)) body(row, misses[output]);
      }
    };
    double weight = 0;
    double sum = 0;
    for_each_known([&](std::size_t /*row*/, const Miss& miss) {
      weight += miss.weight;
      sum += miss.weight * miss.error;
    });
    if (weight == 0) continue;
    total += sum / weight;
    ++outputs;
    for_each_known([&](std::size_t row, const Miss& miss) {
      pulls[row] += miss.weight / weight * (miss.error - sum / weight);
    });
  }
  if (pulls.empty()) return {};
  double squares = 0;
  for (const auto& [row, pull] : pulls) squares += pull * pull;
  const auto cases = static_cast<double>(pulls.size());
  return {total / outputs, std::sqrt(squares * cases / std::max(cases - 1, 1.0)) / outputs};
}

/// What mirroring adds to each sample's errors.
Probe cost_of_mirroring(const Probes& probes, int axis) {
  Probe costs = probes.plain;
  for (std::size_t i = 0; i < costs.size(); ++i) {
    for (std::size_t output = 0; Miss& cost : costs[i].misses)
      cost.error = probes.mirrored[axis][i].misses[output++].error - cost.error;
  }
  return costs;
}

/// Whether unseen cases are spared most of a cost. One answer that depends on the side is enough to
/// say no, and so is one of which the unseen cases tell nothing.
bool is_learnt_by_heart(const Probe& seen, const Probe& unseen) {
  for (std::size_t output = 0; output < seen.front().misses.size(); ++output) {
    const Measured own = mean_of(seen, output);
    if (own.is_clear() && !(mean_of(unseen, output).mean < 0.6 * own.mean)) return false;
  }
  const Measured own = mean_of(seen);
  return own.is_clear() && own.mean > least_cost && mean_of(unseen).mean < 0.4 * own.mean;
}

}  // namespace

AxisSet open_axes(const Course& course, const Freedom& freedom) {
  AxisSet open{};
  for (int axis = 0; axis < 3; ++axis)
    open[axis] = freedom.may_mirror[axis] && !course.mirror[axis] && !course.lopsided[axis];
  return open;
}

std::string judge(Course& course, const Freedom& freedom, const Probes& seen,
                  const Probes& unseen) {
  const Measured own = mean_of(seen.plain);
  const Measured other = mean_of(unseen.plain);
  std::string text =
      concat("the error is ", fixed(own.mean, 3), " on cases that it trains on, and ",
             fixed(other.mean, 3), " on ", course.set_aside.size(), " set aside");
  const Measured gap{other.mean - own.mean, std::hypot(own.error, other.error)};
  bool overfits = gap.is_clear() && gap.mean > std::max(0.1 * other.mean, 0.01);

  const AxisSet open = open_axes(course, freedom);
  for (int axis = 0; axis < 3; ++axis) {
    if (!open[axis]) continue;
    const Probe own_costs = cost_of_mirroring(seen, axis);
    const Probe other_costs = cost_of_mirroring(unseen, axis);
    const double own_cost = mean_of(own_costs).mean;
    const double other_cost = mean_of(other_costs).mean;
    course.mirror[axis] = is_learnt_by_heart(own_costs, other_costs);
    course.lopsided[axis] = other_cost > std::max(0.75 * own_cost, 0.5 * other.mean);
    overfits = overfits || course.mirror[axis];
    text += concat("; mirroring ", axis_names[axis], " adds ", fixed(own_cost, 3), " and ",
                   fixed(other_cost, 3),
                   course.mirror[axis]     ? ", so it is turned on"
                   : course.lopsided[axis] ? ", so it stays off"
                                           : ", which settles nothing");
  }
  if (overfits && !course.overfits && freedom.strengthens)
    text += "; it overfits, so augmentation is now strong";
  course.overfits = course.overfits || overfits;
  return text;
}

}  // namespace voxtrain
