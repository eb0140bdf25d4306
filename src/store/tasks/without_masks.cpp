#include <algorithm>
#include <cmath>
#include <iterator>

#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

class StoredClasses final : public StoreTask {
  void write_table(h5::File& file, const StoreIndex& index) const override {
    file.write("classes", index.classes,
               {.description = "Each case's index into the plan's labels"});
  }

  void read_table(const h5::File& file, StoreIndex& index) const override {
    index.classes = file.read<std::uint8_t>("classes");
    if (index.classes.size() != index.rows.size() ||
        std::ranges::any_of(index.classes,
                            [&](std::size_t label) { return label >= index.plan.labels.size(); }))
      file.fail_as_damaged("its table of cases makes no sense");
  }

  void copy_entry(const StoreIndex& from, std::size_t row, StoreIndex& to) const override {
    to.classes.push_back(from.classes[row]);
  }

  std::vector<std::uint8_t> strata(const StoreIndex& index) const override { return index.classes; }
};

class StoredAnswers : public StoreTask {
  void write_table(h5::File& file, const StoreIndex& index) const override {
    file.write("answers", index.answers,
               {.dims = {index.rows.size(), index.plan.labels.size()},
                .description = "By case and label of the plan; NaN where there is none"});
  }

  void read_table(const h5::File& file, StoreIndex& index) const override {
    index.answers = file.read<float>("answers");
    if (index.answers.size() != index.rows.size() * index.plan.labels.size())
      file.fail_as_damaged("its table of cases makes no sense");
  }

  void copy_entry(const StoreIndex& from, std::size_t row, StoreIndex& to) const override {
    std::ranges::copy(from.answers_of(row), std::back_inserter(to.answers));
  }
};

class StoredFindings final : public StoredAnswers {
  // The rarest finding that it has, from 1.
  std::vector<std::uint8_t> strata(const StoreIndex& index) const override {
    std::vector<std::int64_t> positives(index.plan.labels.size());
    for (std::size_t i = 0; i < index.answers.size(); ++i)
      positives[i % positives.size()] += index.answers[i] > 0 ? 1 : 0;
    std::vector<std::uint8_t> rarest(index.rows.size());
    for (std::size_t i = 0; i < index.answers.size(); ++i) {
      std::uint8_t& known = rarest[i / positives.size()];
      const std::size_t label = i % positives.size();
      if (index.answers[i] > 0 && (known == 0 || positives[label] < positives[known - 1]))
        known = static_cast<std::uint8_t>(label + 1);
    }
    return rarest;
  }
};

class StoredNumbers final : public StoredAnswers {
  // The fifth that its first number lies in, from 1.
  std::vector<std::uint8_t> strata(const StoreIndex& index) const override {
    std::vector<float> known;
    for (std::size_t row = 0; row < index.rows.size(); ++row) {
      if (!std::isnan(index.answers_of(row)[0])) known.push_back(index.answers_of(row)[0]);
    }
    std::ranges::sort(known);
    std::vector<std::uint8_t> fifths(index.rows.size());
    for (std::size_t row = 0; row < fifths.size(); ++row) {
      if (const float number = index.answers_of(row)[0]; !std::isnan(number))
        fifths[row] = static_cast<std::uint8_t>(
            1 + 5 * (std::ranges::lower_bound(known, number) - known.begin()) / std::ssize(known));
    }
    return fifths;
  }
};

}  // namespace

const StoreTask& StoreTask::of(tasks::Classification /*task*/) { return the<StoredClasses>(); }
const StoreTask& StoreTask::of(tasks::Findings /*task*/) { return the<StoredFindings>(); }
const StoreTask& StoreTask::of(tasks::Regression /*task*/) { return the<StoredNumbers>(); }
const StoreTask& StoreTask::of(tasks::Restoration /*task*/) { return the<StoreTask>(); }

}  // namespace voxtrain
