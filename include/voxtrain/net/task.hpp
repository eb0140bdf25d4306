// What a network is trained to do. What differs by a fact is in the table of traits. What differs
// by code is an interface of the layer that needs it, implemented for each task in its `tasks/`.
#pragma once

#include <algorithm>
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

struct TaskTraits {
  Task task;
  std::string_view name;                ///< as files have it
  std::string_view targets = "labels";  ///< what a person calls the plan's labels
  /// Each voxel has outputs. If not, the network sees all of a scan, and pools it into one voxel.
  bool is_dense = false;
  bool has_labels = true;  ///< without them, it is pre-training
  bool has_deep_supervision = false;
  std::string_view losses;  ///< those that suit it, with commas between; the first is the plain one
};

inline constexpr std::array<TaskTraits, std::variant_size_v<Task>> task_traits{
    {{.task = tasks::Segmentation(),
      .name = "segmentation",
      .is_dense = true,
      .has_deep_supervision = true,
      .losses = "dice,balanced,focal,tversky,top-k"},
     {.task = tasks::Classification(),
      .name = "classification",
      .targets = "classes",
      .losses = "dice,focal"},
     {.task = tasks::Findings(),
      .name = "findings",
      .targets = "findings",
      .losses = "cross-entropy,focal"},
     {.task = tasks::Regression(), .name = "regression", .targets = "values", .losses = "huber"},
     {.task = tasks::Restoration(),
      .name = "restoration",
      .is_dense = true,
      .has_labels = false,
      .losses = "huber"}}};

constexpr const TaskTraits& traits_of(const Task& task) { return task_traits.at(task.index()); }
static_assert(std::ranges::all_of(task_traits, [](const TaskTraits& row) {
  return &traits_of(row.task) == &row;
}));

/// For `Part::of` to return. Parts have no state, so one of each serves all.
template <class Part>
const Part& the() {
  static const Part part;
  return part;
}

/// One layer's part of a task. It does not compile until `Part::of` takes every task.
template <class Part>
const Part& part_of(const Task& task) {
  return std::visit([](auto known) -> const Part& { return Part::of(known); }, task);
}

}  // namespace voxtrain
