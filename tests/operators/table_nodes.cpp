#include "table.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain::testing {
namespace {

using Kind = Node::Kind;

/// Adds cases of one node on one input.
struct OneNode {
  void operator()(const std::string& name, const Node& node, int channels,
                  const Extent& extent = {4, 5, 7}) const {
    table.push_back({name, [=](Trial& t) {
                       t.differentiate({t.add(node, {t.variable(2, extent, channels)})});
                     }});
  }

  std::vector<OperatorCase>& table;
};

void add_other_convolutions(const OneNode& add) {
  const auto conv = [](int channels, int groups, Extent kernel, Extent stride, Extent padding,
                       Extent dilation = {1, 1, 1}) {
    return Node{.kind = Kind::conv,
                .channels = channels,
                .kernel = kernel,
                .stride = stride,
                .padding = padding,
                .dilation = dilation,
                .groups = groups};
  };
  const auto transposed = [](Node node, const Extent& after) {
    node.kind = Kind::conv_transpose;
    node.after = after;
    return node;
  };
  const Extent one{1, 1, 1};
  const Extent two{2, 2, 2};
  const Extent three{3, 3, 3};
  add("conv_of_seven_taps", conv(16, 1, {1, 7, 7}, {1, 2, 2}, {0, 3, 3}), 3, {1, 12, 15});
  add("conv_even_unpadded", conv(16, 1, {2, 4, 4}, {1, 4, 3}, {}), 16, {3, 9, 12});
  add("conv_dilated", conv(6, 1, three, one, {2, 2, 3}, {2, 2, 3}), 5);
  add("conv_grouped", conv(12, 3, three, {1, 2, 1}, one), 6);
  add("conv_grouped_wide", conv(32, 2, {1, 3, 3}, one, {0, 2, 2}, {1, 2, 2}), 32);
  add("depthwise_odd", conv(5, 5, three, one, one), 5);
  add("depthwise", conv(32, 32, three, one, one), 32, {6, 7, 19});
  add("depthwise_stride_2", conv(16, 16, {5, 5, 5}, two, two), 16, {4, 5, 38});
  add("depthwise_dilated_2d", conv(16, 16, {1, 3, 3}, one, {0, 2, 1}, {1, 2, 3}), 16, {1, 9, 21});
  add("transposed_overlapping", transposed(conv(16, 1, three, two, one), one), 16, {2, 3, 4});
  add("transposed_pointwise", transposed(conv(16, 1, one, two, {}), {}), 32, {2, 3, 4});
  add("transposed_grouped", transposed(conv(6, 2, {1, 4, 4}, {1, 2, 3}, {0, 1, 0}), {0, 0, 2}), 4);
  add("transposed_depthwise", transposed(conv(16, 16, three, two, one), {}), 16, {2, 3, 11});
}

void add_other_norms(const OneNode& add) {
  add("batch_norm",
      {.kind = Kind::batch_norm, .name = "n", .weight = "w", .bias = "b", .epsilon = 0.5F}, 11);
  add("norm_without_parameters", {.kind = Kind::instance_norm, .epsilon = 0.1F}, 5);
  add("scale", {.kind = Kind::scale, .weight = "w"}, 9);
  add("layer_norm", {.kind = Kind::layer_norm, .weight = "w", .bias = "b"}, 19);
}

void add_activations(const OneNode& add) {
  add("relu", {.kind = Kind::relu}, 5);
  add("leaky_relu", {.kind = Kind::leaky_relu, .slope = 0.2F}, 16, {9, 11, 13});
  add("prelu", {.kind = Kind::prelu}, 11);
  add("prelu_of_one_slope", {.kind = Kind::prelu, .shares_slope = true}, 11);
  add("gelu", {.kind = Kind::gelu}, 9);
  add("gelu_tanh", {.kind = Kind::gelu_tanh}, 9);
  add("silu", {.kind = Kind::silu}, 9);
  add("sigmoid", {.kind = Kind::sigmoid}, 3);
}

void add_regriddings(const OneNode& add) {
  using enum Regridding::Rule;
  add("max_pool", {.kind = Kind::max_pool, .kernel = {2, 2, 2}, .stride = {2, 2, 2}}, 11);
  add("max_pool_overlapping",
      {.kind = Kind::max_pool,
       .kernel = {1, 3, 3},
       .stride = {1, 2, 2},
       .padding = {0, 1, 1},
       .rounds_up = true},
      16, {2, 6, 7});
  add("global_max_pool", {.kind = Kind::global_max_pool}, 3);
  for (const Regridding::Rule rule : {mean, mean_inside})
    add(concat("mean_pool_", static_cast<int>(rule)),
        {.kind = Kind::mean_pool,
         .kernel = {2, 3, 3},
         .stride = {2, 2, 2},
         .padding = {0, 1, 1},
         .rule = rule,
         .rounds_up = true},
        9, {5, 6, 7});
  for (const Regridding::Rule rule : {nearest, linear, linear_between_corners})
    add(concat("upsample_", static_cast<int>(rule)),
        {.kind = Kind::upsample, .stride = {1, 2, 3}, .rule = rule}, 9, {2, 5, 4});
  add("pad_and_crop", {.kind = Kind::pad, .padding = {1, -1, 0}, .after = {0, 2, -3}}, 5);
}

}  // namespace

void add_nodes(std::vector<OperatorCase>& table) {
  for (const auto add : {add_other_convolutions, add_other_norms, add_activations, add_regriddings})
    add({table});
  table.push_back({"gates", [](Trial& t) {
                     const Tensor x = t.variable(2, {3, 4, 5}, 11);
                     t.differentiate(
                         {t.add({.kind = Kind::multiply}, {x, t.variable(2, {1, 1, 1}, 11)}),
                          t.add({.kind = Kind::multiply}, {t.variable(2, {3, 4, 5}, 1), x})});
                   }});
  table.push_back({"sums_share_their_gradient", [](Trial& t) {
                     const Tensor x = t.variable(2, {3, 4, 5}, 5);
                     const Tensor left = t.normalise("n", x, 5);
                     const Tensor right = t.add({.kind = Kind::silu}, {x});
                     t.differentiate({t.add({.kind = Kind::add}, {left, right, x, x})});
                   }});
  table.push_back({"concatenation", [](Trial& t) {
                     const Tensor x = t.variable(2, {3, 4, 5}, 5);
                     t.differentiate(
                         {t.add({.kind = Kind::concat}, {x, t.variable(2, {3, 4, 5}, 9), x})});
                   }});
  for (const Dropout::Unit unit :
       {Dropout::Unit::value, Dropout::Unit::channel, Dropout::Unit::sample}) {
    table.push_back({concat("dropout_", static_cast<int>(unit)), [=](Trial& t) {
                       t.layers.drop_by(t.records(std::vector<SampleGeometry>{
                           {.key = 1}, {.key = 2}, {.key = 3}, {.key = 4}}));
                       t.differentiate({t.add({.kind = Kind::dropout, .rate = 0.4F, .unit = unit},
                                              {t.variable(4, {3, 4, 5}, 9)})});
                     }});
  }
}

}  // namespace voxtrain::testing
