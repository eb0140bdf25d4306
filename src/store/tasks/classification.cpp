#include <algorithm>

#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

class StoredClasses final : public StoreTask {
  std::span<const TargetVolume> volumes() const override { return {}; }
  std::size_t measured_labels(const Labelling& /*labelling*/) const override { return 0; }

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

  std::string describe(const Labelling& labelling) const override {
    std::vector<std::string> names;
    for (const LabelPlan& label : labelling.labels) names.push_back(label.name);
    return "classes:      " + join(names, ", ");
  }
};

}  // namespace

const StoreTask& StoreTask::of(tasks::Classification /*task*/) {
  static const StoredClasses part;
  return part;
}

}  // namespace voxtrain
