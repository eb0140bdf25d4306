#include "convolutions.hpp"

#include <algorithm>
#include <cmath>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain::cuda {
namespace {

/// How one engine did on random operands.
struct Audition {
  std::size_t candidate = 0;
  std::int64_t engine = 0;
  double seconds = 0;
  std::vector<float> sketch;
};

/// The distance between two sketches estimates that between the results they came from.
bool agree(const Audition& a, const Audition& b, DType type) {
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < a.sketch.size(); ++i) {
    difference += std::pow(a.sketch[i] - b.sketch[i], 2);
    size += std::pow(b.sketch[i], 2);
  }
  return std::isfinite(size) &&
         std::sqrt(difference) <= (type == DType::bf16 ? 2e-2 : 1e-3) * std::sqrt(size);
}

/// Whether another engine gave the same result; or, if there is only one, other settings of it.
bool is_confirmed(const Audition& audition, const std::vector<Audition>& all, bool is_sole_engine,
                  DType type) {
  return std::ranges::any_of(all, [&](const Audition& other) {
    return &other != &audition && (is_sole_engine || other.engine != audition.engine) &&
           agree(audition, other, type);
  });
}

/// The fastest that is confirmed. `auditions` are sorted by time.
std::size_t choose(const std::vector<Audition>& auditions, const ConvProblem& problem) {
  require(!auditions.empty(), "no cuDNN engine could run the ", problem.description(),
          "; try another cuDNN release");
  if (auditions.size() == 1) return auditions.front().candidate;
  const bool is_sole_engine = std::ranges::count(auditions, auditions.front().engine,
                                                 &Audition::engine) == std::ssize(auditions);
  for (const Audition& audition : auditions) {
    if (is_confirmed(audition, auditions, is_sole_engine, problem.input.type))
      return audition.candidate;
    warn("passing over cuDNN engine ", audition.engine, " for the ", problem.description(),
         ", since no other confirms its result");
  }
  fail("cuDNN's engines disagree on the ", problem.description(),
       "; try another cuDNN release, and check the GPU");
}

}  // namespace

/// One operation of a program: a problem, its scratch, and in time its memory.
class Convolutions::Bound {
 public:
  Bound(Convolutions& owner, const ConvProblem& problem, Candidates& candidates)
      : owner_(owner),
        launcher_(owner.context_.launcher()),
        problem_(problem),
        candidates_(candidates) {
    filter_ = workspace_.reserve<std::byte>(problem.packed_filter().bytes());
    sketch_ = workspace_.reserve<float>(sketch_size);
    // Room for any candidate, so that the plan of memory does not depend on a timing.
    scratch_ = workspace_.reserve<std::byte>(
        std::ranges::max(candidates.engines, {}, &Engine::workspace_bytes).workspace_bytes);
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes(); }

  void prepare(const Memory& memory) {
    const int samples = problem_.samples_per_call();
    for (int first = 0; first < problem_.input.batch; first += samples) {
      const auto from_first = [&](const Tensor& tensor) {
        return memory.at(tensor) + tensor.bytes() / tensor.batch * first;
      };
      calls_.push_back(bind_operands(from_first(problem_.input), filter_.in(memory),
                                     from_first(problem_.output), scratch_.in(memory)));
    }
    if (candidates_.engines.size() == 1) candidates_.chosen = 0;
    if (!candidates_.chosen) candidates_.chosen = choose(audition_all(memory), problem_);
    plan_ = candidates_.engines[*candidates_.chosen].plan.get();
  }

  void run(const Memory& memory) const {
    const FilterCopies copies{memory.at<float>(problem_.weights), problem_.weights,
                              filter_.in(memory), problem_.packed_filter()};
    const bool makes_filter = problem_.direction == Direction::weight_gradient;
    if (!makes_filter) pack_filter(launcher_, copies);
    for (const Descriptor& call : calls_) {
      VOXTRAIN_CUDNN(cudnnBackendExecute, owner_.handle_.get(), plan_, call.get());
      if (makes_filter) add_packed_filter(launcher_, copies);
    }
  }

 private:
  /// Input, filter and output, of the first call.
  [[nodiscard]] std::array<Values, 3> operands(const Memory& memory) const {
    const auto values_of = [&](const Tensor& tensor) {
      return Values{memory.at(tensor), tensor.type,
                    tensor.elements() / tensor.batch * problem_.samples_per_call()};
    };
    return {values_of(problem_.input),
            Values{filter_.in(memory), problem_.input.type, problem_.packed_filter().elements()},
            values_of(problem_.output)};
  }

  std::vector<Audition> audition_all(const Memory& memory) const {
    const std::array<Values, 3> all = operands(memory);
    const Values result = std::array{all[2], all[0], all[1]}[static_cast<int>(problem_.direction)];
    for (std::size_t i = 0; i < all.size(); ++i) fill_random(launcher_, all[i], i);
    std::vector<Audition> auditions;
    for (const bool witnesses : {false, true}) {
      for (std::size_t candidate = 0; candidate < candidates_.engines.size(); ++candidate) {
        if (candidates_.engines[candidate].is_witness != witnesses) continue;
        if (witnesses && !auditions.empty() &&
            is_confirmed(auditions.front(), auditions, false, result.type))
          break;
        if (auto audition = audition_one(candidate, result, sketch_.in(memory)))
          auditions.push_back(std::move(*audition));
        std::ranges::stable_sort(auditions, {}, &Audition::seconds);
      }
    }
    return auditions;
  }

  std::optional<Audition> audition_one(std::size_t candidate, const Values& result,
                                       float* sketch_on_device) const {
    Context& context = owner_.context_;
    const Engine& engine = candidates_.engines[candidate];
    const auto execute = [&] {
      return cudnn().cudnnBackendExecute(owner_.handle_.get(), engine.plan.get(),
                                         calls_.front().get());
    };
    fill_random(launcher_, result, 3);
    if (execute() != CUDNN_STATUS_SUCCESS) {
      static_cast<void>(cudaGetLastError());  // a launch that was refused leaves an error behind
      return std::nullopt;
    }
    const int entries = sketch_values(launcher_, result, sketch_on_device);

    constexpr int repeats = 3;
    const Event start = make_event(true);
    const Event end = make_event(true);
    VOXTRAIN_CUDA(cudaEventRecord, start.get(), context.compute());
    for (int i = 0; i < repeats; ++i) check_cudnn(execute(), "cudnnBackendExecute");
    VOXTRAIN_CUDA(cudaEventRecord, end.get(), context.compute());
    context.synchronise();

    Audition audition{candidate, engine.number, seconds_between(start, end),
                      std::vector<float>(entries)};
    VOXTRAIN_CUDA(cudaMemcpyAsync, audition.sketch.data(), sketch_on_device,
                  entries * sizeof(float), cudaMemcpyDeviceToHost, context.compute());
    context.synchronise();
    return audition;
  }

  Convolutions& owner_;
  Launcher launcher_;
  ConvProblem problem_;
  Candidates& candidates_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<std::byte> filter_;
  WorkspaceLayout::Part<float> sketch_;
  WorkspaceLayout::Part<std::byte> scratch_;
  std::vector<Descriptor> calls_;
  cudnnBackendDescriptor_t plan_ = nullptr;
};

Kernel Convolutions::make_kernel(const ConvProblem& problem) {
  Candidates& candidates = candidates_[problem.description()];
  if (candidates.engines.empty()) {
    const bool deterministic = context_.options().deterministic;
    candidates.engines = find_engines(
        handle_.get(), problem,
        {deterministic, context_.properties().totalGlobalMem / 32, deterministic ? 0U : 8U});
  }
  const auto bound = std::make_shared<Bound>(*this, problem, candidates);
  return {bound->workspace_bytes(), [bound](const Memory& memory) { bound->run(memory); },
          [bound](const Memory& memory) { bound->prepare(memory); }};
}

}  // namespace voxtrain::cuda
