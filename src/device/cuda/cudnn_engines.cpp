#include "cudnn_engines.hpp"

#include "plans.hpp"
#include "views.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

constexpr std::size_t plans_of_a_view = 3;

std::size_t copy_bytes(const View& view) {
  if (view.unpadded_pitch) return view.seen.input.bytes();
  return view.shuffled_margin ? view.seen.output.bytes() : 0;
}

class CudnnEngine final : public Engine {
 public:
  CudnnEngine(const Launcher& launcher, cudnnHandle_t handle, const ConvProblem& problem, View view,
              Plan plan)
      : launcher_(launcher),
        handle_(handle),
        accumulates_(problem.accumulate),
        view_(std::move(view)),
        plan_(std::move(plan)),
        filter_(workspace_.reserve<std::byte>(view_.seen.packed_filter().bytes())),
        copy_(workspace_.reserve<std::byte>(copy_bytes(view_))),
        scratch_(workspace_.reserve<std::byte>(plan_.workspace_bytes)) {}

  std::string name() const override {
    return concat(view_.name, ':', plan_.name.place, ':', plan_.name.number);
  }
  std::size_t workspace_bytes() const override { return workspace_.bytes(); }
  bool is_spare() const override { return plan_.is_spare; }

  std::function<void()> bind(const Convolution& tensors, const Memory& memory) const override {
    const ConvProblem& seen = view_.seen;
    const Placed input{memory.at(tensors.input), tensors.input};
    Placed from{memory.at(view_.is_turned() ? tensors.output : tensors.input), seen.input};
    Placed to{memory.at(view_.is_turned() ? tensors.input : tensors.output), seen.output};
    if (view_.unpadded_pitch) from.data = copy_.in(memory);
    if (view_.shuffled_margin) to.data = copy_.in(memory);
    const FilterCopies filter{memory.at<float>(tensors.weights), tensors.weights,
                              filter_.in(memory), seen.packed_filter()};
    std::vector<Descriptor> calls;
    for (int first = 0; first < seen.input.batch; first += seen.samples_per_call())
      calls.push_back(
          bind_operands(from.sample(first), filter.packed, to.sample(first), scratch_.in(memory)));

    return [=, this, stride = tensors.stride] {
      if (view_.unpadded_pitch) unpad(launcher_, input, from, *view_.unpadded_pitch);
      call(calls, filter);
      if (view_.shuffled_margin)
        shuffle(launcher_, to, stride, *view_.shuffled_margin, input, accumulates_);
    };
  }

 private:
  void call(const std::vector<Descriptor>& calls, const FilterCopies& filter) const {
    const std::optional<FilterView>& layout = view_.filter;
    const bool makes_filter = view_.seen.direction == Direction::weight_gradient;
    if (!makes_filter)
      layout ? pack_filter(launcher_, filter, *layout) : pack_filter(launcher_, filter);
    for (const Descriptor& operands : calls) {
      VOXTRAIN_CUDNN(cudnnBackendExecute, handle_, plan_.descriptor.get(), operands.get());
      if (!makes_filter) continue;
      layout ? add_packed_filter(launcher_, filter, *layout) : add_packed_filter(launcher_, filter);
    }
  }

  Launcher launcher_;
  cudnnHandle_t handle_;
  bool accumulates_;
  View view_;
  Plan plan_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<std::byte> filter_;
  WorkspaceLayout::Part<std::byte> copy_;
  WorkspaceLayout::Part<std::byte> scratch_;
};

/// If `name` is that of one of the view's engines.
std::optional<PlanName> plan_named(const std::string& name, const View& view) {
  const std::vector<std::string> parts = split(name, ':');
  if (parts.size() != 3 || parts[0] != view.name) return std::nullopt;
  return PlanName{static_cast<int>(parse_integer(parts[1]).value_or(-1)),
                  parse_integer(parts[2]).value_or(-1)};
}

}  // namespace

Engines cudnn_engines(const Context& context, cudnnHandle_t handle, const ConvProblem& problem,
                      const std::string& remembered) {
  const CudaOptions& options = context.options();
  const std::size_t cap = context.properties().totalGlobalMem / 32;
  const std::vector<View> views = views_of(problem);
  Engines engines;
  const auto add = [&](const View& view, std::size_t most, std::optional<PlanName> only = {}) {
    if (copy_bytes(view) > cap) return;
    const std::size_t room = cap - copy_bytes(view);
    const PlanRules rules{options.deterministic, room, only, most, view.filter.has_value()};
    for (Plan& plan : find_plans(handle, view.seen, rules)) {
      const bool may_pay = !plan.is_spare && plan.workspace_bytes <= room;
      if ((view.filter && !may_pay) || (only && plan.name != only)) continue;
      engines.push_back(std::make_unique<CudnnEngine>(context.launcher(), handle, problem, view,
                                                      std::move(plan)));
    }
  };
  if (options.view && *options.view < views.size()) add(views[*options.view], 1);
  for (const View& view : views) {
    if (const auto plan = plan_named(remembered, view); plan && engines.empty()) add(view, 1, plan);
  }
  if (!engines.empty()) return engines;

  add(views.front(), PlanRules().most);
  require(!engines.empty(), "cuDNN ", cudnn_version(), " has no ",
          options.deterministic ? "deterministic " : "", "engine for the ", problem.description(),
          "; try another --precision or --patch-size");
  // Only a timing can say whether a view pays.
  for (std::size_t i = 1; i < views.size() && !options.deterministic; ++i)
    add(views[i], plans_of_a_view);
  return engines;
}

}  // namespace voxtrain::cuda
