#include "voxtrain/graph/backward.hpp"

#include <ranges>

#include "gradient_ledger.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

/// Visits forward operations, last first.
class Differentiator {
 public:
  Differentiator(Graph& graph, GradientLedger& ledger, Ops& backward)
      : graph_(graph), ledger_(ledger), backward_(backward) {}

  void operator()(const ConvForward& op) {
    Convolution back = op;
    back.output = ledger_.of(op.output);
    emit_weight_gradient(back);
    if (!ledger_.is_variable(op.input) && !ledger_.is_variable(op.skip)) return;
    const bool accumulate =
        ledger_.owns(op.input) &&
        (!op.skip.exists() || (ledger_.owns(op.skip) && op.skip.buffer != op.input.buffer));
    back.input = room_for(op.input, accumulate);
    back.skip = room_for(op.skip, accumulate);
    emit(ConvDataGradient{back, accumulate});
    if (accumulate) return;
    ledger_.add(op.input, back.input);
    ledger_.add(op.skip, back.skip);
  }

  /// A transposed convolution, which went from `output` to `input`.
  void operator()(const ConvDataGradient& op) {
    Convolution back = op;
    back.input = ledger_.of(op.input);
    emit_weight_gradient(back);
    if (!ledger_.is_variable(op.output)) return;
    const bool accumulate = ledger_.owns(op.output);
    back.output = room_for(op.output, accumulate);
    emit(ConvForward{back, accumulate});
    if (!accumulate) ledger_.add(op.output, back.output);
  }

  void operator()(const AddBias& op) {
    if (ledger_.is_variable(op.bias))
      emit(BiasGradient{ledger_.of(op.values), ledger_.of(op.bias)});
  }

  void operator()(const NormAct& op) {
    NormGradient back{op, ledger_.to_change(op.output)};
    Tensor of_residual;
    if (op.residual.exists()) {
      of_residual = graph_.like(op.residual);
      emit(ResidualGradient{op.output, back.gradient, of_residual, op.negative_slope});
      back.negative_slope = 1;
    }
    if (op.moments.exists() || ledger_.is_variable(op.scale) || ledger_.is_variable(op.shift)) {
      back.means = graph_.array(DType::f32, op.input.batch * op.groups * 2, Lifetime::transient);
      emit(NormGradientMeans{back, ledger_.of(op.scale), ledger_.of(op.shift)});
    }
    if (!op.moments.exists()) back.means = {};
    if (ledger_.is_variable(op.input)) emit(NormActGradient{back});
    ledger_.add(op.input, back.gradient);
    ledger_.add(op.residual, of_residual);
  }
  void operator()(const NormMoments& /*op*/) {}  // its norm's gradient covers it

  void operator()(const Pool& op) {
    emit_term(op.volume, [&](const Tensor& term) {
      return PoolGradient{{term, ledger_.of(op.means), op.is_sum}};
    });
  }
  /// A broadcast, which went from `means` to `volume`.
  void operator()(const PoolGradient& op) {
    emit_term(op.means,
              [&](const Tensor& term) { return Pool{{ledger_.of(op.volume), term, op.is_sum}}; });
  }
  void operator()(const Regrid& op) { emit_window_gradient<RegridGradient>(op); }
  void operator()(const MaxPool& op) { emit_window_gradient<MaxPoolGradient>(op); }

  void operator()(const Activate& op) {
    const Tensor incoming = ledger_.of(op.output);
    if (ledger_.is_variable(op.table)) {
      const Tensor by_slope = graph_.like(op.input);
      emit(Combine{{op.input, by_slope, incoming}, Combine::Kind::negative_product});
      emit(BiasGradient{by_slope, ledger_.of(op.table)});
    }
    if (!ledger_.is_variable(op.input)) return;
    ActivateGradient back{op};
    back.other = incoming;
    back.output = room_for(op.output, ledger_.owns(op.output));
    emit(back);
    ledger_.add(op.input, back.output);
  }

  void operator()(const Combine& op) {
    const Tensor incoming = ledger_.of(op.output);
    for (const auto& pair : {std::pair{op.input, op.other}, {op.other, op.input}}) {
      if (op.kind == Combine::Kind::sum) {
        ledger_.add(pair.first, incoming);
      } else {
        emit_term(pair.first, [&](const Tensor& term) {
          return Combine{{pair.second, term, incoming}, Combine::Kind::product};
        });
      }
    }
  }

  void operator()(const JoinChannels& op) {
    for (const auto& part : {std::pair{op.input, 0}, {op.other, op.input.channels}})
      emit_term(part.first, [&](const Tensor& term) {
        return TakeChannels{{ledger_.of(op.output), term}, part.second};
      });
  }
  void operator()(const Broadcast& op) { emit_own_gradient(op); }
  void operator()(const Dropout& op) { emit_own_gradient(op); }
  void operator()(const LayerNorm& op) {
    emit_term(op.input, [&](const Tensor& term) {
      return LayerNormGradient{{op.input, term, ledger_.of(op.output)}, op.epsilon};
    });
  }
  void operator()(const Marginalise& op) {
    emit_term(op.input, [&](const Tensor& term) {
      return MarginaliseGradient{{op.input, term, ledger_.of(op.output), op.table}};
    });
  }

  void operator()(const SegmentationLoss& op) { emit_loss<SegmentationLossGradient>(op); }
  void operator()(const RegionLoss& op) { emit_loss<RegionLossGradient>(op); }
  void operator()(const AnswerLoss& op) { emit_loss<AnswerLossGradient>(op); }
  void operator()(const AddLoss& /*op*/) {}  // the gradient of its sums' operation covers it
  // The loss is flat in its thresholds.
  void operator()(const PollErrors& /*op*/) {}
  void operator()(const FindThresholds& /*op*/) {}

  /// Its kernels work out all three gradients, so a constant's goes to scratch.
  void operator()(const HeadLoss& op) {
    const auto sum_for = [&](const Tensor& parameter) {
      if (ledger_.is_variable(parameter)) return ledger_.of(parameter);
      const Tensor scratch = graph_.like(parameter);
      emit(Clear{scratch});
      return scratch;
    };
    const Head gradients{graph_.like(op.head.features), sum_for(op.head.weights),
                         sum_for(op.head.bias)};
    emit(HeadLossGradient{op, graph_.like(op.logits), op.head, gradients});
    ledger_.add(op.head.features, gradients.features);
  }

  void operator()(const auto& op) { fail(op.name, " has no gradient"); }

 private:
  void emit(const Op& op) { backward_.push_back(op); }

  /// For an operation to write a term of the gradient of `value`, or to add one `in_place`.
  Tensor room_for(const Tensor& value, bool in_place) {
    if (!value.exists()) return {};
    return in_place ? ledger_.of(value) : graph_.like(value);
  }

  /// `writer(term)` is the operation that fills a term of the gradient of `value`.
  void emit_term(const Tensor& value, const auto& writer) {
    if (!ledger_.is_variable(value)) return;
    const Tensor term = graph_.like(value);
    emit(writer(term));
    ledger_.add(value, term);
  }

  void emit_weight_gradient(Convolution op) {
    op.weights = ledger_.of(op.weights);
    if (op.weights.exists()) emit(ConvWeightGradient{op});
  }

  template <class Gradient>
  void emit_loss(const auto& op) {
    emit_term(op.logits, [&](const Tensor& term) { return Gradient{op, term}; });
  }

  template <class Gradient>
  void emit_window_gradient(const auto& op) {
    emit_term(op.input, [&](const Tensor& term) {
      Gradient back{op};
      back.input = term;
      back.output = ledger_.of(op.output);
      return back;
    });
  }

  void emit_own_gradient(const auto& op) {
    emit_term(op.input, [&](const Tensor& term) {
      auto back = op;
      back.input = ledger_.of(op.output);
      back.output = term;
      return back;
    });
  }

  Graph& graph_;
  GradientLedger& ledger_;
  Ops& backward_;
};

}  // namespace

Ops differentiate(Graph& graph, const Ops& forward, Gradients& gradients,
                  const std::vector<Tensor>& constants) {
  Ops backward;
  GradientLedger ledger(graph, gradients, constants, backward);
  std::vector<const Op*> varying;
  for (const Op& op : forward) {
    if (ledger.depends_on_variables(op)) varying.push_back(&op);
  }
  Differentiator differentiator(graph, ledger, backward);
  for (const Op* op : std::views::reverse(varying)) {
    std::visit(differentiator, *op);
    ledger.settle(*op);
  }
  return backward;
}

}  // namespace voxtrain
