#include <iomanip>
#include <map>

#include <numeric>
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {

MaskScores MaskScores::of(std::vector<std::string> cases, const std::vector<RegionPlan>& regions,
                          const std::vector<Overlap>& overlaps, double tolerance, bool in_pixels) {
  MaskScores scores{.cases = std::move(cases), .tolerance = tolerance, .in_pixels = in_pixels};
  std::map<std::int64_t, std::size_t> column_of;
  for (const RegionPlan& region : regions) {
    column_of[id_of(regions, scores.labels.size())] = scores.labels.size();
    scores.labels.push_back({join(region.values, ","), region.name, region.painted});
  }
  scores.values.fill(std::vector(scores.cases.size() * regions.size(), no_score));
  for (const Overlap& overlap : overlaps) {
    const auto both = static_cast<double>(overlap.both);
    const auto predicted = static_cast<double>(overlap.predicted);
    const auto reference = static_cast<double>(overlap.reference);
    const double size = in_pixels ? 1 : overlap.voxel_millilitres;
    const std::array row{2 * both / (predicted + reference),
                         both / (predicted + reference - both),
                         overlap.hd95,
                         overlap.surface_dice,
                         predicted * size,
                         reference * size};
    for (std::size_t metric = 0; metric < row.size(); ++metric)
      scores.values[metric].at(overlap.case_index * regions.size() + column_of.at(overlap.label)) =
          row[metric];
  }
  return scores;
}

std::array<Metric, MaskScores::metrics.size()> MaskScores::own_metrics() const {
  auto own = metrics;
  for (Metric& metric : own) {
    if (in_pixels && *metric.units != '\0') metric.units = "px";
  }
  return own;
}

double MaskScores::label_dice(std::size_t column) const {
  Mean mean;
  for (const std::size_t row : caveats.counted_rows(cases.size())) mean.add(at(dice, row, column));
  return mean.value();
}

double MaskScores::case_dice(std::size_t row) const {
  Mean mean;
  for (std::size_t column = 0; column < labels.size(); ++column) mean.add(at(dice, row, column));
  return mean.value();
}

std::vector<std::int64_t> MaskScores::best_first() const {
  std::vector<std::int64_t> all(cases.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::int64_t> order = all;
  std::erase_if(
      order, [&](std::int64_t row) { return std::isnan(case_dice(row)) || !caveats.counts(row); });
  std::ranges::stable_sort(order, std::greater{}, [&](std::int64_t row) { return case_dice(row); });
  return order.empty() ? all : order;
}

MaskScores::Counts MaskScores::counts(std::size_t column) const {
  Counts counts;
  for (const std::size_t row : caveats.counted_rows(cases.size())) {
    ++(std::isnan(at(dice, row, column)) ? counts.absent : counts.cases);
    if (at(reference_volume, row, column) == 0) ++counts.false_positives;
    if (at(predicted_volume, row, column) == 0) ++counts.missed;
  }
  return counts;
}

std::optional<std::string> MaskScores::never_predicted() const {
  std::vector<std::string> names;
  for (std::size_t column = 0; column < labels.size(); ++column) {
    if (const Counts of_label = counts(column);
        of_label.missed > 0 && of_label.missed == of_label.cases)
      names.push_back(concat(labels[column].key, " (", labels[column].name, ')'));
  }
  if (names.empty()) return std::nullopt;
  return concat("the model never predicts ", names.size() == 1 ? "label " : "labels ",
                join(names, ", "),
                " in the held-out cases; train for longer, and check that the training cases have ",
                names.size() == 1 ? "it" : "them");
}

MaskScores::Summary MaskScores::summary() const {
  const std::vector<Estimate> estimates = caveats.estimate(cases.size(), [&](Times times) {
    std::vector<double> statistics;
    for (std::size_t metric = 0; metric < metrics.size(); ++metric) {
      std::vector<Mean> means(labels.size());
      for (std::size_t i = 0; i < cases.size(); ++i) {
        for (std::size_t column = 0; column < labels.size() && times[i] > 0; ++column)
          means[column].add(at(metric, i, column), times[i]);
      }
      Mean over_labels;
      for (const Mean& mean : means) over_labels.add(statistics.emplace_back(mean.value()));
      statistics.push_back(over_labels.value());
    }
    return statistics;
  });
  Summary summary;
  auto next = estimates.begin();
  for (std::size_t metric = 0; metric < metrics.size(); ++metric, next += std::ssize(labels) + 1) {
    summary.by_label[metric].assign(next, next + std::ssize(labels));
    summary.overall[metric] = next[std::ssize(labels)];
  }
  return summary;
}

Headlines headlines_of(const MaskScores& scores) {
  Headlines headlines{.score = [&scores](Times times) {
    std::vector<double> means;
    Mean overall;
    for (std::size_t column = 0; column < scores.labels.size(); ++column) {
      Mean mean;
      for (std::size_t row = 0; row < times.size(); ++row)
        mean.add(scores.at(MaskScores::dice, row, column), times[row]);
      overall.add(means.emplace_back(mean.value()));
    }
    means.push_back(overall.value());
    return means;
  }};
  for (const MaskScores::Label& label : scores.labels)
    headlines.labels.push_back(label.name.empty() ? label.key : label.name);
  return headlines;
}

std::string table_of(const MaskScores& scores) {
  using std::setw;
  const MaskScores::Summary summary = scores.summary();
  std::string table = concat("label    Dice     IoU  HD95 ", scores.length_units(),
                             "  surface  cases  absent  false positive  missed\n");
  for (std::size_t column = 0; column < scores.labels.size(); ++column) {
    const auto mean = [&](MaskScores::Index metric) {
      return show({summary.by_label[metric][column].value}, MaskScores::metrics[metric].decimals);
    };
    const auto [cases, absent, false_positives, missed] = scores.counts(column);
    const MaskScores::Label& label = scores.labels[column];
    table +=
        concat(setw(5), label.key, setw(8), mean(MaskScores::dice), setw(8), mean(MaskScores::iou),
               setw(9), mean(MaskScores::hd95), setw(9), mean(MaskScores::surface_dice), setw(7),
               cases, setw(8), absent, setw(16), false_positives, setw(8), missed,
               label.name.empty() ? "" : "  ", label.name, '\n');
  }
  return concat(table, "mean Dice ", show(summary.overall[MaskScores::dice], 4));
}

MaskScores merged(const MaskScores& scores, const RowGroups& groups) {
  MaskScores means{.cases = std::vector<std::string>(groups.size()),
                   .labels = scores.labels,
                   .tolerance = scores.tolerance,
                   .in_pixels = scores.in_pixels};
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
    for (const std::vector<std::size_t>& rows : groups)
      append(means.values[metric], means_over(rows, scores.values[metric], scores.labels.size()));
  }
  return means;
}

bool append_values(MaskScores& all, const MaskScores& more) {
  if (all.labels != more.labels || all.in_pixels != more.in_pixels ||
      std::islessgreater(all.tolerance, more.tolerance))
    return false;
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric)
    append(all.values[metric], more.values[metric]);
  all.confidence.resize(all.cases.size(), std::nanf(""));
  append(all.confidence, more.confidence);
  all.confidence.resize(all.cases.size() + more.cases.size(), std::nanf(""));
  return true;
}

}  // namespace voxtrain
