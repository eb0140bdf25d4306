// What a network is trained to do. Reading a dataset chooses the task, and nothing asks after that:
// each layer declares what it needs of one as an interface, and has a file for each in `tasks/`.
#pragma once

#include <variant>

namespace voxtrain {

namespace tasks {
struct Segmentation {};    ///< a label for each voxel
struct Classification {};  ///< a class for each scan
}  // namespace tasks

using Task = std::variant<tasks::Segmentation, tasks::Classification>;

/// One layer's part of a task. It does not compile until `Part::of` takes every task.
template <class Part>
const Part& part_of(const Task& task) {
  return std::visit([](auto known) -> const Part& { return Part::of(known); }, task);
}

inline bool is_same_task(const Task& a, const Task& b) { return a.index() == b.index(); }

template <class Visit>
void for_each_task(const Visit& visit) {
  [&]<class... Each>(const std::variant<Each...>& /*any*/) { (visit(Task(Each())), ...); }(Task());
}

}  // namespace voxtrain
