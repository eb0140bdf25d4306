// What a network is trained to do. Reading a dataset chooses the task, and nothing asks after that:
// each layer declares what it needs of one as an interface, and implements it for each in `tasks/`.
#pragma once

#include <array>
#include <string_view>
#include <type_traits>
#include <variant>

namespace voxtrain {

namespace tasks {
struct Segmentation {};    ///< a label for each voxel
struct Classification {};  ///< a class for each scan
struct Findings {};        ///< for each scan, which of several are there
struct Regression {};      ///< numbers for each scan
struct Restoration {};     ///< the voxels that were hidden, which needs no labels

template <class Known>
  requires std::is_empty_v<Known>
constexpr bool operator==(Known /*one*/, Known /*other*/) {
  return true;
}
}  // namespace tasks

using Task = std::variant<tasks::Segmentation, tasks::Classification, tasks::Findings,
                          tasks::Regression, tasks::Restoration>;

/// As files have them, in the same order.
inline constexpr std::array<std::string_view, std::variant_size_v<Task>> task_names{
    "segmentation", "classification", "findings", "regression", "restoration"};

/// One layer's part of a task. It does not compile until `Part::of` takes every task.
template <class Part>
const Part& part_of(const Task& task) {
  return std::visit([](auto known) -> const Part& { return Part::of(known); }, task);
}

inline bool is_pretraining(const Task& task) { return task == Task(tasks::Restoration()); }

template <class Visit>
void for_each_task(const Visit& visit) {
  [&]<class... Each>(const std::variant<Each...>& /*any*/) { (visit(Task(Each())), ...); }(Task());
}

}  // namespace voxtrain
