#include "voxtrain/plan/data_plan.hpp"

#include <algorithm>
#include <utility>

#include "voxtrain/base/error.hpp"
#include "voxtrain/image/coarsening.hpp"

namespace voxtrain {
namespace {

std::string describe(const ChannelPlan& channel) {
  if (channel.normalisation == Normalisation::clipped) {
    return concat(channel.name, " (clipped to ", fixed(channel.low, 0), "..",
                  fixed(channel.high, 0), ", mean ", fixed(channel.mean, 1), ", deviation ",
                  fixed(channel.deviation, 1), ')');
  }
  constexpr std::array words{"",         "z-score per case",     "z-score per case, where not zero",
                             "as it is", "from 0 to 1 per case", "divided by 255"};
  return concat(channel.name, " (", words[static_cast<int>(channel.normalisation)], ')');
}

std::string describe_labels(const DataPlan& plan) {
  const TaskTraits& task = traits_of(plan.network.task);
  if (!task.has_labels) return "none; it is for pre-training";
  std::vector<std::string> labels;
  for (const LabelPlan& label : plan.labels) {
    if (plan.regions.empty())
      labels.push_back(task.is_dense ? concat(label.value, ' ', label.name) : label.name);
  }
  for (const RegionPlan& region : plan.regions)
    labels.push_back(concat(join(region.values, "+"), ' ', region.name));
  if (plan.ignored) labels.push_back(concat(*plan.ignored, " ignored"));
  return join(labels, ", ");
}

}  // namespace

std::vector<int> values_of(const std::vector<SpeckRule>& rules) {
  std::vector<int> values(rules.size());
  std::ranges::transform(rules, values.begin(), &SpeckRule::value);
  return values;
}

std::int64_t DataPlan::format_version() const {
  if (network.given || post != PostProcessing()) return 4;
  if (source != SourcePlan() || !specks.empty() || !prior_shifts.empty()) return 3;
  return network.task != network.traits().usual_task || network.pools_skips || keeps_slices ? 2 : 1;
}

DataPlan DataPlan::at(const Spacing& coarser) const {
  DataPlan plan = *this;
  if (coarser == spacing) return plan;
  plan.spacing = coarser;
  plan.averaged_from = spacing;
  plan.median_extent = coarser_extent(median_extent, spacing, coarser);
  return plan;
}

std::vector<LabelPlan> labels_for_channels(std::size_t count) {
  std::vector<LabelPlan> labels;
  for (int i = 0; std::cmp_less(i, count); ++i) labels.push_back({concat("channel ", i), i});
  return labels;
}

std::string show_axes(const AxisSet& axes) {
  std::vector<const char*> names;
  for (int axis = 0; axis < 3; ++axis) {
    if (axes[axis]) names.push_back(axis_names[axis]);
  }
  return names.empty() ? "none" : join(names, ",");
}

std::string describe(const DataPlan& plan) {
  std::vector<std::string> channels;
  std::vector<std::string> kernels;
  std::vector<std::string> strides;
  for (const ChannelPlan& channel : plan.channels) channels.push_back(describe(channel));
  for (const Stage& stage : plan.network.stages) {
    kernels.push_back(show(stage.kernel));
    strides.push_back(show(stage.stride));
  }
  const auto in_its_units = [&](const Spacing& spacing) {
    std::string text = show(spacing);
    return plan.is_in_pixels() ? text.replace(text.rfind("mm"), 2, "px") : text;
  };
  std::string heading = concat(traits_of(plan.network.task).targets, ':');
  heading.resize(14, ' ');
  return concat("channels:     ", join(channels, ", "), '\n', heading, describe_labels(plan),
                "\nspacing:      ", in_its_units(plan.spacing), " (z, y, x)",
                plan.averaged_from ? ", averaged from " + in_its_units(*plan.averaged_from) : "",
                "\nmedian case:  ", show(plan.median_extent),
                "\nnetwork:      ", show(plan.network),
                plan.network.given ? ""
                                   : concat("\nkernels:      ", join(kernels, ", "),
                                            "\nstrides:      ", join(strides, ", ")),
                "\nmay mirror:   ", show_axes(plan.mirror_axes),
                plan.post != PostProcessing() ? "\nthen:         " + show(plan.post) : "", '\n');
}

}  // namespace voxtrain
