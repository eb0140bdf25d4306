// Streams, events and graphs. Work is a graph of tasks, and a task runs only when something that
// the host waits for depends on it. So any order that events do not enforce comes out wrong.
#include <algorithm>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "harness.hpp"

namespace voxtrain::harness {

using TaskPointer = std::shared_ptr<Task>;

struct Task {
  std::function<void()> work;
  std::vector<TaskPointer> after;
  bool is_captured = false;
  bool is_done = false;
};

namespace {

double clock_seconds = 0;
bool hangs = false;
/// In the order that they were made, so that all ranks drain theirs alike.
std::vector<cudaStream_t> streams;

bool exists(cudaStream_t stream) { return std::ranges::count(streams, stream) > 0; }

void complete(const TaskPointer& goal) {
  const DeviceAccess access;
  for (std::vector<TaskPointer> path{goal}; !path.empty();) {
    const TaskPointer task = path.back();
    if (!task || task->is_done) {
      path.pop_back();
      continue;
    }
    const auto pending = std::ranges::find_if(
        task->after, [](const TaskPointer& before) { return before && !before->is_done; });
    if (pending != task->after.end()) {
      path.push_back(*pending);
      continue;
    }
    if (task->work) run_on_device(task->work);
    task->is_done = true;
    if (!task->is_captured) *task = {.is_done = true};
  }
}

cudaError_t status_of_work() {
  if (is_violated()) return cudaErrorLaunchFailure;
  return hangs ? cudaErrorNotReady : cudaSuccess;
}

}  // namespace
}  // namespace voxtrain::harness

using namespace voxtrain::harness;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name):
// CUDA's names

struct CUgraph_st {
  cudaStream_t origin = nullptr;
  std::vector<TaskPointer> tasks;
};

struct CUgraphExec_st {
  std::vector<TaskPointer> tasks;  ///< the last follows all the others
};

struct CUstream_st {
  TaskPointer tail;
  cudaGraph_t capture = nullptr;
  TaskPointer captured_tail;

  /// What an event leads to comes first, so that it overtakes this stream unless it waits for it.
  TaskPointer append(std::function<void()> work, const TaskPointer& event = nullptr) {
    TaskPointer& last = capture != nullptr ? captured_tail : tail;
    last = std::make_shared<Task>(Task{std::move(work), {event, last}, capture != nullptr});
    if (capture != nullptr) capture->tasks.push_back(last);
    return last;
  }
};

struct CUevent_st {
  bool is_timed = false;
  TaskPointer task;
  std::shared_ptr<double> seconds;
};

cudaError_t voxtrain::harness::enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!exists(stream)) return cudaErrorInvalidResourceHandle;  // the default stream too
  stream->append(std::move(work));
  return cudaSuccess;
}

void voxtrain::harness::drain_streams() {
  for (cudaStream_t stream : streams) complete(stream->tail);
}

TaskPointer voxtrain::harness::last_task_of(cudaStream_t stream) {
  return stream->capture != nullptr ? stream->captured_tail : stream->tail;
}

bool voxtrain::harness::may_overlap(cudaStream_t stream, const TaskPointer& task) {
  // A graph joins its streams, so its work is over before whatever follows its launch.
  const bool is_comparable = stream->capture != nullptr
                                 ? std::ranges::count(stream->capture->tasks, task) > 0
                                 : !task->is_captured && !task->is_done;
  std::set<TaskPointer> before;
  for (std::vector<TaskPointer> open{last_task_of(stream)}; is_comparable && !open.empty();) {
    const TaskPointer next = open.back();
    open.pop_back();
    if (next && before.insert(next).second)
      open.insert(open.end(), next->after.begin(), next->after.end());
  }
  return is_comparable && !before.contains(task);
}

bool voxtrain::harness::is_capturing() {
  return std::ranges::any_of(streams,
                             [](cudaStream_t stream) { return stream->capture != nullptr; });
}

void voxtrain::harness::advance_clock(double seconds) { clock_seconds += seconds; }

void voxtrain::harness::hang() { hangs = true; }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  streams.push_back(*stream = new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  complete(stream->tail);
  std::erase(streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.is_timed = (flags & unsigned{cudaEventDisableTiming}) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->seconds = std::make_shared<double>();
  event->task = stream->append([seconds = event->seconds] { *seconds = clock_seconds += 1e-6; });
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (settings().drop_event_waits || !event->task) return cudaSuccess;
  if (event->task->is_captured) {
    const auto recorder = std::ranges::find_if(streams, [&](cudaStream_t other) {
      return other->capture != nullptr &&
             std::ranges::count(other->capture->tasks, event->task) > 0;
    });
    if (recorder == streams.end()) return cudaErrorInvalidValue;  // its capture has ended
    stream->capture = (*recorder)->capture;
  } else if (stream->capture != nullptr) {
    return cudaErrorStreamCaptureIsolation;
  }
  stream->append(nullptr, event->task);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
  if (event->task && event->task->is_captured) return cudaErrorCapturedEvent;
  complete(event->task);
  return status_of_work();
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->is_timed || !end->is_timed || !start->task || !end->task)
    return cudaErrorInvalidResourceHandle;
  if (!start->task->is_done || !end->task->is_done) return cudaErrorNotReady;
  *milliseconds = static_cast<float>(1e3 * (*end->seconds - *start->seconds));
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (!exists(stream) || stream->capture != nullptr) return cudaErrorIllegalState;
  stream->capture = new CUgraph_st{.origin = stream};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (stream->capture == nullptr || stream->capture->origin != stream)
    return cudaErrorStreamCaptureUnmatched;
  std::set<TaskPointer> joined{stream->append(nullptr)};
  std::unique_ptr<CUgraph_st> captured(stream->capture);
  for (cudaStream_t member : streams) {
    if (member->capture == captured.get()) *member = {.tail = member->tail};
  }
  for (std::size_t i = captured->tasks.size(); i-- > 0;) {
    if (!joined.contains(captured->tasks[i])) return cudaErrorStreamCaptureUnjoined;
    joined.insert(captured->tasks[i]->after.begin(), captured->tasks[i]->after.end());
  }
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* replay, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *replay = new CUgraphExec_st{graph->tasks};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t replay, cudaStream_t stream) {
  ++counts().graph_launches;
  return enqueue(stream, [tasks = replay->tasks] {
    for (const TaskPointer& task : tasks) task->is_done = false;
    complete(tasks.back());
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t replay) {
  delete replay;
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
