#include "voxtrain/plan/post_processing.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "voxtrain/base/error.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

std::string show(const PostProcessing& post) {
  std::vector<std::string> options;
  if (!post.keep_largest.empty())
    options.push_back("--keep-largest " + join(post.keep_largest, ","));
  const auto add = [&](const char* option, const std::map<std::string, double>& numbers) {
    std::vector<std::string> entries;
    for (const auto& [name, number] : numbers) entries.push_back(concat(name, '=', number));
    if (!entries.empty()) options.push_back(option + join(entries, ","));
  };
  add("--least-volume ", post.least_volume);
  add("--threshold ", post.threshold);
  return options.empty() ? "not set" : join(options, " ");
}

PostProcessing PostChoices::over(PostProcessing post, const DataPlan& plan) const {
  const bool has_masks = plan.network.task == Task(tasks::Segmentation());
  std::vector<std::string> names;
  if (has_masks) {
    for (const RegionPlan& region : plan.scored()) names.push_back(region.name);
  } else {
    names = plan.output_names();
  }
  const auto spelt = [&](const std::string& name, const char* option, bool suits) {
    require<UsageError>(suits, option, " is not for ", traits_of(plan.network.task).name,
                        "; leave it out");
    return names[find_label(names, name, option)];
  };
  const auto respelt = [&](const std::map<std::string, double>& numbers, const char* option,
                           bool suits) {
    std::map<std::string, double> own;
    for (const auto& [name, number] : numbers)
      require<UsageError>(own.emplace(spelt(name, option, suits), number).second, option,
                          ": names ", name, " twice; give it once");
    return own;
  };
  std::set<std::string> largest;
  for (const std::string& name : keep_largest.value_or(post.keep_largest))
    largest.insert(spelt(name, "--keep-largest", has_masks));
  post.keep_largest.assign(largest.begin(), largest.end());
  post.least_volume =
      respelt(least_volume.value_or(post.least_volume), "--least-volume", has_masks);
  post.threshold = respelt(threshold.value_or(post.threshold), "--threshold",
                           has_masks || plan.network.task == Task(tasks::Findings()));
  return post;
}

std::vector<SpeckRule> specks_in_force(const DataPlan& plan) {
  std::vector<SpeckRule> rules = plan.specks;
  std::erase_if(rules, [&](const SpeckRule& rule) {
    return plan.post.drops_pieces_of(plan.labels[plan.index_of(rule.value)].name);
  });
  return rules;
}

std::vector<float> output_thresholds(const DataPlan& plan) {
  std::vector<float> thresholds = plan.thresholds;
  const std::vector<std::string> names = plan.output_names();
  for (const auto& [name, threshold] : plan.post.threshold) {
    thresholds.resize(names.size(), std::nanf(""));
    thresholds[find_label(names, name, "--threshold")] = static_cast<float>(threshold);
  }
  return thresholds;
}

}  // namespace voxtrain
