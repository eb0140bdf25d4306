#include "voxtrain/net/budget.hpp"

#include <cmath>
#include <limits>

#include "given.hpp"
#include "voxtrain/net/network.hpp"

namespace voxtrain {
namespace {

constexpr int narrow_width = 16;
constexpr int wide_width = 32;
/// Where a wider network begins to do more than a larger patch: about 64³ voxels of the wide one.
constexpr double flops_for_width = 2e11;
/// A smaller patch sees too little around a structure, however many there are of it.
constexpr std::int64_t least_patch_voxels = std::int64_t{24} * 24 * 24;
constexpr std::int64_t least_patch_pixels = std::int64_t{64} * 64;
/// Where no labels say how much a patch must see.
constexpr double unlabelled_context_voxels = 48;
/// Coarser than this, fetching a patch would cost more than training on it.
constexpr double most_coarsening = 6;
/// Of each search, from one try to the next.
constexpr double growth = 1.03;
constexpr double endless = std::numeric_limits<double>::infinity();

std::string show_millimetres(const Spacing& sides) {
  return concat(fixed(sides[0], 0), 'x', fixed(sides[1], 0), 'x', fixed(sides[2], 0), " mm");
}

bool look_alike(const Structure& a, const Structure& b) {
  return std::ranges::equal(a.span, b.span, [](double one, double other) {
    return std::max(one, other) < 1.3 * std::min(one, other);
  });
}

/// Each structure with `margin` times its span, and the way to the nearest that looks like it, as
/// a left one does a right one.
Spacing context_for(std::span<const Structure> structures, double margin, const DataShape& data) {
  Spacing context = data.spacing;
  for (double& side : context) side *= structures.empty() ? unlabelled_context_voxels : 1;
  for (const Structure& structure : structures) {
    std::optional<Spacing> to_twin;
    for (const Structure& other : structures) {
      if (&other == &structure || !look_alike(structure, other)) continue;
      Spacing way{};
      for (int axis = 0; axis < 3; ++axis)
        way[axis] = std::abs(other.centre[axis] - structure.centre[axis]);
      if (!to_twin || std::ranges::max(way) < std::ranges::max(*to_twin)) to_twin = way;
    }
    for (int axis = 0; axis < 3; ++axis)
      context[axis] = std::max(
          {context[axis], margin * structure.span[axis], to_twin.value_or(Spacing())[axis]});
  }
  for (int axis = 0; axis < 3; ++axis)
    context[axis] = std::min(context[axis], data.median_extent[axis] * data.spacing[axis]);
  return context;
}

/// A tree of vessels, or a scatter of spots, is crossed aslant by most lines, and its thin parts
/// have the longest borders.
double thickness_to_keep(const Structure& structure, int axis) {
  const bool is_sparse = structure.span[axis] > 30 * structure.thickness[axis];
  return structure.thickness[axis] / (is_sparse ? 1.5 : 1);
}

/// How much finer a run should look than one whose samples cost 1 GFLOP.
double scale_of(double sample_flops) { return std::max(std::cbrt(sample_flops / 1e9), 2.0); }

/// A label loses Dice as its thickness comes to few voxels, and a longer run has more to lose. The
/// score is a mean over the labels, so their harmonic mean is what counts; but none may vanish. At
/// 16 GFLOP a sample, labels stay about 4 voxels thick, and the thinnest 1.75.
Spacing most_coarsening_for(std::span<const Structure> structures, const Spacing& spacing,
                            double sample_flops) {
  const double scale = scale_of(sample_flops);
  const double usual_voxels = 1.7 * scale;
  const double least_voxels = 0.7 * scale;
  Spacing factors{};
  for (int axis = 0; axis < 3; ++axis) {
    double thinness = 0;
    double side = most_coarsening * spacing[axis];
    for (const Structure& structure : structures) {
      const double thickness = thickness_to_keep(structure, axis);
      thinness += 1 / thickness / static_cast<double>(structures.size());
      side = std::min(side, thickness / least_voxels);
    }
    factors[axis] = std::max(std::min(side, 1 / thinness / usual_voxels) / spacing[axis], 1.0);
  }
  return factors;
}

/// The coarsest at which every label stays so thick that its borders cost next to no Dice: 5.4
/// voxels in a short run.
Spacing harmless_coarsening_for(std::span<const Structure> structures, const Spacing& spacing,
                                double sample_flops) {
  Spacing factors{};
  for (int axis = 0; axis < 3; ++axis) {
    double side = most_coarsening * spacing[axis];
    for (const Structure& structure : structures)
      side = std::min(side, thickness_to_keep(structure, axis) / (2.7 * scale_of(sample_flops)));
    factors[axis] = std::max(std::floor(2 * side / spacing[axis]) / 2, 1.0);
  }
  return factors;
}

class Planner {
 public:
  Planner(const NetworkPlan& planned, const DataShape& data, std::span<const Structure> structures,
          const Allowance& allowance)
      : planned_(planned),
        data_(data),
        allowed_(std::min(allowance.sample_flops, training_flops(planned))),
        may_coarsen_(allowance.may_coarsen),
        room_(allowance.room),
        has_labels_(!structures.empty()) {
    // A patch's edge matters less as it grows, and its detail more.
    context_ =
        context_for(structures, 1.5 - 0.5 * std::sqrt(allowed_ / training_flops(planned)), data);
    if (may_coarsen_ && !structures.empty()) {
      most_factors_ = most_coarsening_for(structures, data.spacing, allowed_);
      harmless_factors_ = harmless_coarsening_for(structures, data.spacing, allowed_);
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (data.median_extent[axis] == 1) most_factors_[axis] = harmless_factors_[axis] = 1;
    }
    // The heads tell all classes apart from the first stage's channels.
    const bool needs_width = data.classes > 2 * narrow_width || allowed_ >= flops_for_width;
    if (!needs_width && !is_allowed(network_for(span_of_scan(), data.spacing)))
      width_ = narrow_width;
  }

  [[nodiscard]] Fitted fit() const {
    const Spacing spacing = finest_for(context_, most_factors_);
    if (spacing == data_.spacing && is_allowed(planned_))
      return {spacing, planned_, "the run is long enough for the store's own plan"};

    // A window that sees a whole scan knows where it is, and so makes up fewer structures.
    for (const double room : {room_, 1.0}) {
      const Spacing sides = span_of_scan(room);
      const Spacing coarser = finest_for(sides, harmless_factors_);
      const NetworkPlan network = network_for(sides, coarser);
      // Its sides are rounded, and have a limit.
      const bool sees_it = std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
        return network.patch[axis] * coarser[axis] > 0.8 * sides[axis];
      });
      if (coarser != data_.spacing && sees_it && is_allowed(network))
        return {coarser, network,
                concat(affords(),
                       "; the labels are so thick that a patch can see about a whole scan, at a "
                       "coarser spacing than the store's")};
    }

    const NetworkPlan network = largest_network(spacing);
    Spacing seen{};
    for (int axis = 0; axis < 3; ++axis) seen[axis] = network.patch[axis] * spacing[axis];
    const bool is_held_back = !is_allowed(network_for(context_, spacing));
    return {spacing, network,
            concat(affords(),
                   has_labels_
                       ? "; the labels and their surroundings span " + show_millimetres(context_)
                       : "",
                   ", and a patch sees ", show_millimetres(seen), about(spacing, is_held_back))};
  }

 private:
  [[nodiscard]] std::string affords() const {
    return concat("the run affords about ", fixed(allowed_ / 1e9, 0), " GFLOP a sample");
  }

  /// At which a patch of `sides` is allowed, or else the coarsest that the `factors` leave.
  [[nodiscard]] Spacing finest_for(const Spacing& sides, const Spacing& factors) const {
    const Spacing coarsest = spacing_near(endless, factors);
    Spacing spacing = data_.spacing;
    for (double side = std::ranges::min(spacing);
         spacing != coarsest && !is_allowed(network_for(sides, spacing)); side *= growth)
      spacing = spacing_near(side, factors);
    return spacing;
  }

  [[nodiscard]] std::string about(const Spacing& spacing, bool is_held_back) const {
    if (!may_coarsen_) return " at the given spacing";
    const bool has_thin_labels = std::ranges::min(most_factors_) < most_coarsening;
    return concat(spacing == data_.spacing ? " at the store's spacing"
                                           : " at a coarser spacing than the store's",
                  is_held_back && has_thin_labels
                      ? ", since thin labels would suffer from a coarser one"
                      : "");
  }

  /// Sides come in multiples of the strides, so a little more is allowed.
  [[nodiscard]] bool is_allowed(const NetworkPlan& network) const {
    return training_flops(network) <= 1.15 * allowed_;
  }

  /// Voxels as near to cubes of `side` as may be, in halves of the store's.
  [[nodiscard]] Spacing spacing_near(double side, const Spacing& factors) const {
    Spacing spacing = data_.spacing;
    for (int axis = 0; axis < 3; ++axis)
      spacing[axis] *= std::round(2 * std::clamp(side / spacing[axis], 1.0, factors[axis])) / 2;
    return spacing;
  }

  /// Of the median case in millimetres, `times` over.
  [[nodiscard]] Spacing span_of_scan(double times = 1) const {
    Spacing span = data_.spacing;
    for (int axis = 0; axis < 3; ++axis) {
      if (data_.median_extent[axis] > 1) span[axis] *= times * data_.median_extent[axis];
    }
    return span;
  }

  /// For a patch of about `sides` millimetres.
  [[nodiscard]] NetworkPlan network_for(const Spacing& sides, const Spacing& spacing) const {
    constexpr double longest_side = 512;
    Extent extent{};
    for (int axis = 0; axis < 3; ++axis) {
      extent[axis] =
          static_cast<int>(std::lround(std::clamp(sides[axis] / spacing[axis], 1.0, longest_side)));
      if (is_flat(data_.median_extent) && data_.median_extent[axis] > 1)
        extent[axis] = std::max(extent[axis], 2);
    }
    if (planned_.given) {
      NetworkPlan network = planned_;
      network.patch = patch_near(planned_, extent);
      return network;
    }
    NetworkPlan network = plan_lean_network({spacing, extent, data_.channels, data_.classes},
                                            width_, planned_.architecture);
    network.regions = planned_.regions;
    network.task = planned_.task;
    return network;
  }

  /// The patch grows as a cube until it has the context along an axis, and as a whole after that.
  [[nodiscard]] NetworkPlan largest_network(const Spacing& spacing) const {
    const double longest = std::ranges::max(context_);
    const std::int64_t least =
        is_flat(data_.median_extent) ? least_patch_pixels : least_patch_voxels;
    NetworkPlan largest = network_for(spacing, spacing);
    const Extent most = network_for(span_of_scan(), spacing).patch;
    for (int tries = 0; largest.patch != most; ++tries) {
      const double side = std::ranges::min(spacing) * std::pow(growth, tries);
      Spacing sides{};
      for (int axis = 0; axis < 3; ++axis)
        sides[axis] = std::min(
            {side, span_of_scan()[axis],
             std::max(context_[axis] + std::max(side - longest, 0.0), 24 * spacing[axis])});
      const NetworkPlan network = network_for(sides, spacing);
      if (voxels(largest.patch) >= least && !is_allowed(network)) break;
      largest = network;
    }
    return largest;
  }

  const NetworkPlan& planned_;
  DataShape data_;
  double allowed_;
  bool may_coarsen_;
  double room_;
  bool has_labels_;
  Spacing context_{};
  Spacing most_factors_{1, 1, 1};
  Spacing harmless_factors_{1, 1, 1};
  int width_ = wide_width;
};

}  // namespace

double training_flops(const NetworkPlan& network) {
  double flops = 0;
  const Outline outline(network);
  for (const Op& op : outline.forward) flops += work_of(op);
  return 3 * flops;
}

// Five minutes on two cores then afford 16 GFLOP, and a 128³ patch's 2.9 TFLOP takes some six hours
// of an H100's nominal speed.
double sample_flops_in_budget(double flops) { return std::sqrt(2.2e6 * flops); }

// 100 GFLOP for each thousand steps of two samples.
double sample_flops_in_samples(double samples) { return 5e7 * samples; }

Fitted fit_to_budget(const NetworkPlan& planned, const DataShape& data,
                     std::span<const Structure> structures, const Allowance& allowance) {
  return Planner(planned, data, structures, allowance).fit();
}

}  // namespace voxtrain
