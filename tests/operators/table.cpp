#include "table.hpp"

#include <cmath>
#include <limits>

#include "voxtrain/graph/layers.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/graph/split.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain::testing {
namespace {

using Table = std::vector<OperatorCase>;

void add_convolutions(Table& table) {
  const auto add = [&](const char* name, int batch, Extent extent, int inputs, int outputs,
                       Extent kernel, Extent stride) {
    table.push_back({name, [=](Trial& t) {
                       t.differentiate({t.convolve("c", t.variable(batch, extent, inputs), outputs,
                                                   kernel, stride)});
                     }});
  };
  add("conv_odd", 2, {3, 5, 7}, 3, 5, {3, 3, 3}, {1, 1, 1});
  add("conv_one_input_channel", 1, {4, 6, 5}, 1, 16, {3, 3, 3}, {1, 1, 1});
  add("conv_flat_kernel", 2, {2, 7, 6}, 4, 9, {1, 3, 3}, {1, 1, 1});
  add("conv_stride_2", 2, {4, 6, 8}, 8, 16, {3, 3, 3}, {2, 2, 2});
  add("conv_stride_2_of_odd_sides", 1, {5, 7, 3}, 5, 3, {3, 3, 3}, {2, 2, 2});
  add("conv_stride_in_plane", 1, {3, 8, 6}, 6, 7, {3, 3, 3}, {1, 2, 2});
  add("conv_pointwise", 2, {3, 4, 5}, 32, 3, {1, 1, 1}, {1, 1, 1});
  add("conv_pointwise_stride_2", 2, {4, 6, 8}, 8, 16, {1, 1, 1}, {2, 2, 2});
  add("conv_of_one_voxel", 3, {1, 1, 1}, 64, 2, {1, 1, 1}, {1, 1, 1});
  // For the CPU's own kernels: Winograd's shapes of tile, and the direct weight gradient. Tiles
  // are ragged, and there are few of them or several chunks.
  add("conv_large_tiles", 2, {7, 11, 15}, 32, 16, {3, 3, 3}, {1, 1, 1});
  add("conv_small_tiles", 3, {5, 6, 10}, 16, 32, {3, 3, 3}, {1, 1, 1});
  add("conv_flat_tiles", 1, {17, 11, 15}, 16, 32, {1, 3, 3}, {1, 1, 1});
  add("conv_2d", 3, {1, 21, 27}, 16, 32, {1, 3, 3}, {1, 1, 1});
  add("conv_2d_stride_2", 3, {1, 30, 27}, 16, 32, {1, 3, 3}, {1, 2, 2});
  add("conv_wide_stride_2", 2, {9, 12, 13}, 32, 19, {3, 3, 3}, {2, 2, 2});
  add("conv_wide_few_voxels", 1, {2, 3, 3}, 48, 32, {3, 3, 3}, {1, 1, 1});

  add("conv_wide_stride_2_of_odd_sides", 2, {5, 7, 9}, 16, 32, {3, 3, 3}, {2, 2, 2});
  add("conv_wide_pointwise_stride_2", 1, {4, 6, 8}, 48, 16, {1, 1, 1}, {2, 2, 2});
  add("conv_many_tiles", 1, {14, 22, 30}, 16, 16, {3, 3, 3}, {1, 1, 1});
  add("conv_strided_tiles", 1, {23, 31, 32}, 16, 48, {3, 3, 3}, {2, 2, 2});
  add("conv_tiles_strided_in_plane", 1, {8, 31, 32}, 16, 32, {3, 3, 3}, {1, 2, 2});

  // For a GPU's views, which need rows that can be folded.
  add("viewed_narrow", 2, {3, 3, 8}, 13, 19, {3, 3, 3}, {1, 1, 1});
  add("viewed_first_layer", 2, {2, 3, 16}, 1, 12, {3, 3, 3}, {1, 1, 1});
  add("viewed_first_layer_of_two", 1, {2, 3, 16}, 2, 8, {3, 3, 3}, {2, 2, 2});
  add("viewed_colour_picture", 2, {1, 5, 12}, 3, 16, {1, 3, 3}, {1, 1, 1});
  add("viewed_stride_2", 2, {5, 4, 8}, 12, 17, {3, 3, 3}, {2, 2, 2});

  const auto add_with_skip = [&](const char* name, Extent extent, int first, int second,
                                 int outputs) {
    table.push_back({name, [=](Trial& t) {
                       const Tensor x = t.variable(2, extent, first);
                       t.differentiate({t.convolve("c", x, outputs, {3, 3, 3}, {1, 1, 1},
                                                   t.variable(2, extent, second))});
                     }});
  };
  add_with_skip("conv_with_skip_odd", {3, 5, 7}, 3, 8, 5);
  add_with_skip("conv_with_skip_of_whole_packs", {3, 5, 4}, 8, 24, 7);
  add_with_skip("viewed_with_skip", {2, 3, 4}, 5, 16, 8);
  add_with_skip("conv_with_skip_few_tiles", {4, 7, 7}, 16, 32, 16);
  add_with_skip("conv_with_skip_many_tiles", {8, 15, 16}, 16, 16, 16);

  for (const Extent stride : {Extent{2, 2, 2}, Extent{1, 2, 2}}) {
    table.push_back(
        {"transposed_" + show(stride), [=](Trial& t) {
           const int channels = stride[0] == 1 ? 5 : 16;
           t.differentiate({t.layers.add_bias(
               "b", t.upsample("c", t.variable(2, {3, 4, 7}, 2 * channels), channels, stride))});
         }});
  }
  // Whichever reader comes first adds its gradient to the others'.
  table.push_back({"gradients_add_up", [](Trial& t) {
                     const Tensor x = t.variable(1, {4, 4, 6}, 16);
                     t.differentiate({t.upsample("a", x, 3, {2, 2, 2}),
                                      t.convolve("b", x, 16, {3, 3, 3}),
                                      t.convolve("c", x, 5, {3, 3, 3}, {2, 2, 2}),
                                      t.convolve("e", x, 16, {3, 3, 3}, {1, 2, 2}),
                                      t.convolve("d", x, 2, {1, 1, 1})});
                   }});
}

void add_norms(Table& table) {
  const auto add = [&](const char* name, int batch, Extent extent, int channels, int groups,
                       double mean) {
    table.push_back({name, [=](Trial& t) {
                       t.differentiate(
                           {t.normalise("n", t.variable(batch, extent, channels, mean), groups)});
                     }});
  };
  add("instance_norm", 2, {4, 5, 6}, 32, 32, 0);
  add("instance_norm_odd", 3, {3, 5, 7}, 5, 5, 1);
  add("instance_norm_wide", 1, {2, 3, 3}, 320, 320, 0);
  add("instance_norm_long_far_from_zero", 1, {21, 23, 25}, 3, 3, 50);
  add("group_norm", 2, {3, 4, 5}, 12, 3, 1);
  for (const int channels : {5, 16}) {
    table.push_back({concat("residual_sum_", channels), [=](Trial& t) {
                       const Tensor skip =
                           t.normalise("s", t.variable(2, {3, 5, 7}, channels), 1, 1);
                       t.differentiate({t.normalise("n", t.variable(2, {3, 5, 7}, channels),
                                                    channels, 0.01F, skip)});
                     }});
    table.push_back({concat("pool_", channels), [=](Trial& t) {
                       t.differentiate({t.add({.kind = Node::Kind::global_mean_pool},
                                              {t.variable(2, {9, 11, 13}, channels, 1)})});
                     }});
  }
}

void add_losses(Table& table) {
  const auto add = [&](const char* name, int batch, Extent extent, Extent label_extent, int classes,
                       int present, double deviation) {
    table.push_back({name, [=](Trial& t) {
                       const Tensor logits = t.variable(batch, extent, classes, 0, deviation);
                       t.layers.add_loss(
                           {{logits, t.labels(batch, label_extent, present), {}, 0.3F}},
                           t.loss.emplace(t.constant(1, 0.25)));
                       t.differentiate({});
                     }});
  };
  add("loss", 2, {3, 5, 7}, {3, 5, 7}, 3, 3, 2);
  add("loss_long", 1, {9, 23, 21}, {9, 23, 21}, 2, 2, 1);
  add("loss_coarse", 2, {4, 3, 5}, {4, 6, 10}, 4, 4, 2);
  add("loss_many_classes_some_absent", 2, {2, 3, 5}, {2, 3, 5}, 19, 11, 2);
  add("loss_no_foreground", 1, {3, 3, 3}, {3, 3, 3}, 3, 1, 1);
  add("loss_confident", 1, {3, 5, 7}, {3, 5, 7}, 3, 3, 40);
  table.push_back({"class_loss", [](Trial& t) {
                     t.layers.add_loss(
                         {{t.variable(5, {1, 1, 1}, 3), t.labels(5, {1, 1, 1}, 3), {}, 0.2F, 0}},
                         t.loss.emplace(t.constant(1, 0.25)));
                     t.differentiate({});
                   }});
}

/// Of three samples, the first is wholly labelled, the second in part and the third not at all.
Tensor partial_labels(Trial& t, const Extent& extent, int classes) {
  const Tensor labels = t.labels(3, extent, classes);
  for (std::int64_t i = labels.voxels(); i < labels.elements(); ++i) {
    if (i >= 2 * labels.voxels() || t.random.chance(0.4F)) t.start.at(labels, i) = ignored_label;
  }
  return labels;
}

/// Regions are drawn from three labels.
void add_loss(Trial& t, const Tensor& logits, const Tensor& labels, bool regions,
              const Objective& objective = {}) {
  Regions loss{{logits, labels, {}, 0.3F, 1, objective}};
  const Tensor total = t.loss.emplace(t.constant(1, 0.25));
  if (regions) loss.members = t.labels(3, {1, 1, logits.channels}, 2);
  t.layers.add_loss(loss, total);
}

/// Each with a softmax, some of whose classes are absent; with regions; and behind a head.
void add_objectives(Table& table) {
  const auto add = [&](const char* name, const Objective& objective, Extent extent) {
    for (const std::string_view kind : {"softmax", "regions", "head"}) {
      table.push_back({concat(name, "_loss_of_", kind), [=](Trial& t) {
                         const Tensor labels = partial_labels(t, extent, 3);
                         Tensor logits = t.variable(3, extent, kind == "softmax" ? 10 : 4);
                         if (kind == "head")
                           logits = t.layers.add_bias("h", t.convolve("h", logits, 4, {1, 1, 1}));
                         add_loss(t, logits, labels, kind == "regions", objective);
                         t.forward = with_heads_in_losses(t.forward);
                         t.differentiate({});
                       }});
    }
  };
  add("balanced", {.lift = 10}, {3, 7, 9});
  add("stray", {.lift = 10, .stray_share = 0.1F}, {3, 7, 9});
  add("tversky", {.miss_weight = 0.7F}, {3, 7, 9});
  add("focal", {.is_focal = true}, {3, 7, 9});
  add("top_k", {.hardest_share = 0.1F}, {3, 7, 9});
  table.push_back({"top_k_of_polled_voxels", [](Trial& t) {
                     const Extent extent{19, 31, 29};
                     add_loss(t, t.variable(1, extent, 2), t.labels(1, extent, 2), false,
                              {.hardest_share = 0.1F});
                     t.differentiate({});
                   }});
  table.push_back(
      {"errors_of_a_part", [](Trial& t) {
         const Extent part{19, 11, 29};
         PollErrors poll{{{t.noise(t.graph.activation(1, part, 2)), t.labels(1, part, 2)}},
                         {},
                         {{19, 31, 29}, {0, 13, 0}}};
         poll.errors = t.graph.planes(DType::f32, 1, {1, poll.polled(), 1}, Lifetime::transient);
         t.forward = {poll};
       }});
}

/// The first sample's outputs all count, and each other sample lacks one or two.
Tensor emphasis_for(Trial& t, int outputs) {
  const Tensor emphasis = t.constant(3 * outputs, 1);
  for (int sample = 0; sample < 3; ++sample) {
    t.start.at(emphasis, sample * outputs + 1) = 2.5;
    for (int lacking = 1; lacking <= sample; ++lacking)
      t.start.at(emphasis, (sample + 1) * outputs - lacking) = 0;
  }
  return emphasis;
}

void add_emphases(Table& table) {
  const auto add = [&](const char* name, const Objective& objective) {
    for (const std::string_view kind : {"softmax", "regions", "head"}) {
      table.push_back({concat("weighted_", name, "_loss_of_", kind), [=](Trial& t) {
                         const Extent extent{3, 7, 9};
                         const int outputs = kind == "head" ? 5 : 11;
                         Regions loss{{t.variable(3, extent, outputs),
                                       t.labels(3, extent, 3),
                                       {},
                                       0.3F,
                                       1,
                                       objective,
                                       {},
                                       emphasis_for(t, outputs)}};
                         if (kind == "softmax")
                           loss.logits = t.layers.marginalise(loss.logits, loss.emphasis);
                         if (kind == "regions") loss.members = t.labels(3, {1, 1, outputs}, 2);
                         if (kind == "head")
                           loss.logits = t.layers.add_bias(
                               "h", t.convolve("h", loss.logits, outputs, {1, 1, 1}));
                         t.layers.add_loss(loss, t.loss.emplace(t.constant(1, 0.25)));
                         t.forward = with_heads_in_losses(t.forward);
                         t.differentiate({});
                       }});
    }
  };
  add("plain", {});
  add("stray", {.lift = 10, .stray_share = 0.1F});
  add("top_k", {.hardest_share = 0.1F});
}

void add_partial_losses(Table& table) {
  const auto add = [&](const char* name, bool regions, Extent extent, int outputs,
                       double deviation) {
    table.push_back({name, [=](Trial& t) {
                       const Tensor labels = partial_labels(t, {6, 14, 18}, 3);
                       add_loss(t, t.variable(3, extent, outputs, 0, deviation), labels, regions);
                       t.differentiate({});
                     }});
  };
  add("loss_with_ignored_voxels", false, {6, 7, 9}, 3, 2);
  add("region_loss", true, {6, 14, 18}, 3, 2);
  add("region_loss_one_confident", true, {3, 7, 9}, 1, 20);
  add("region_loss_many", true, {3, 7, 9}, 11, 1);
}

/// Of three samples, the first has all its answers, the second some and the third none.
void add_answers(Table& table) {
  const auto add = [&](const char* name, AnswerError error, Extent extent, int outputs,
                       double deviation) {
    table.push_back({name, [=](Trial& t) {
                       const Tensor labels = t.noise(t.graph.like(
                           {.batch = 3, .extent = extent, .channels = outputs, .pitch = outputs},
                           Lifetime::persistent));
                       for_each_element(labels, [&](int sample, const Extent& at, int channel) {
                         double& label = t.start.at(labels, sample, at, channel);
                         if (error != AnswerError::huber) label = label > 0 ? 1 : 0;
                         if (sample == 2 || (sample == 1 && t.random.chance(0.4F)))
                           label = std::nan("");
                       });
                       t.layers.add_answer_loss(
                           {t.variable(3, extent, outputs, 0, deviation),
                            labels,
                            {},
                            0.3F,
                            error,
                            outputs == 9 ? emphasis_for(t, outputs) : Tensor()},
                           t.loss.emplace(t.constant(1, 0.25)));
                       t.differentiate({});
                     }});
  };
  add("findings_loss", AnswerError::cross_entropy, {1, 1, 1}, 14, 2);
  add("findings_loss_confident", AnswerError::cross_entropy, {1, 1, 1}, 5, 30);
  add("findings_focal_loss", AnswerError::focal, {1, 1, 1}, 9, 2);
  add("loss_of_one_number", AnswerError::huber, {1, 1, 1}, 1, 1);
  add("restoration_loss", AnswerError::huber, {11, 23, 27}, 3, 1);

  for (const Place place : {Place{{1, 41, 137}}, Place{{24, 9, 40}, {7, 0, 0}}}) {
    table.push_back(
        {"hide_blocks_of_" + show(place.whole), [=](Trial& t) {
           const Extent extent{std::min(place.whole[0], 10), place.whole[1], place.whole[2]};
           t.forward = {HideBlocks{
               t.noise(t.graph.activation(2, extent, 3)),
               t.records(std::vector<std::uint64_t>{5, 6}),
               t.graph.like({.batch = 2, .extent = extent, .channels = 3, .pitch = 3}), place}};
         }});
  }
}

/// The labels are twice as fine as the logits along y.
void add_heads(Table& table) {
  const auto add = [&](const char* name, bool regions, Extent extent, int features, int outputs) {
    table.push_back(
        {name, [=](Trial& t) {
           const Tensor labels =
               partial_labels(t, {extent[0], 2 * extent[1], extent[2]}, regions ? 3 : outputs);
           const Tensor logits = t.layers.add_bias(
               "h", t.convolve("h", t.variable(3, extent, features), outputs, {1, 1, 1}));
           add_loss(t, logits, labels, regions);
           t.forward = with_heads_in_losses(t.forward);
           t.differentiate({});
         }});
  };
  add("head_loss", false, {9, 11, 13}, 32, 3);
  add("head_loss_odd_features_most_outputs", false, {3, 5, 7}, 21, Head::most_outputs);
  add("head_loss_of_one_voxel", false, {1, 1, 1}, 320, 2);
  add("head_region_loss", true, {5, 7, 9}, 16, 3);
}

void add_updates(Table& table) {
  using Shapes = std::vector<std::pair<int, int>>;
  const auto add = [&](const char* name, Optimiser optimiser, int count, double one_gradient,
                       const Shapes& filters = {}) {
    table.push_back(
        {name, [=](Trial& t) {
           const auto noise = [&](double mean, double deviation) {
             return t.noise(t.graph.array(DType::f32, count, Lifetime::persistent), mean,
                            deviation);
           };
           Update update{
               optimiser,          noise(0, 1),         noise(0, 0.1),        noise(0, 0.01),
               noise(0.01, 0.001), t.constant(1, 0.75), t.constant(1, 0.125), t.constant(3, 4)};
           update.precision = t.format.type;
           if (t.format.type == DType::bf16 && !filters.empty()) update.masters = noise(0, 1);
           t.start.at(update.gradients, count - 1) = one_gradient;
           // After gaps of none, four and eight floats in turn.
           for (std::int64_t first = 0; const auto& [rows, columns] : filters) {
             first += 4 * (std::ssize(update.filters) % 3);
             update.filters.emplace_back(update.parameters.slice(first, columns)).batch = rows;
             first += rows * columns;
           }
           if (count == 1001)
             update.held = {update.parameters.slice(16, 8), update.parameters.slice(64, 128)};
           t.forward = {update};
         }});
  };
  table.push_back({"all_reduce_of_a_fresh_gradient", [](Trial& t) {
                     t.differentiate({t.layers.add_bias("b", t.variable(2, {3, 4, 5}, 7))});
                     t.backward =
                         with_all_reduces(t.backward, t.gradients.at(t.parameters.flat().buffer),
                                          64, std::array{Share{2, 3, 0}});
                   }});
  using Kind = Optimiser::Kind;
  add("nesterov", {Kind::nesterov, 0.99F, 0, 0.01F, 12}, 1001, 0.5);
  add("nesterov_clipped", {Kind::nesterov, 0.9F, 0, 0, 1}, 77, 30);
  add("adamw_clipped", {Kind::adamw, 0.9F, 0.99F, 0.05F, 1}, 40003, 0.5);
  const Optimiser muon{Kind::muon, 0.8F, 0.99F, 0.05F, 1};
  add("muon_wide_and_tall", muon, 21001, 0.5, {{70, 270}, {16, 64}, {36, 9}, {1, 4}});
  add("muon_many_filters", {Kind::muon, 0.5F, 0.99F, 0.2F, 1, 0.25F}, 999, 0.5, Shapes(35, {3, 8}));
  add("update_skips_nan", muon, 131, std::numeric_limits<double>::quiet_NaN(), {{4, 8}});
  add("update_skips_infinity", {Kind::nesterov, 0.9F, 0, 0.05F, 1}, 131,
      std::numeric_limits<double>::infinity());
}

/// Two samples of two channels: one mirrored and overhanging its crop, and one rotated and scaled.
void augment(Trial& t, const std::vector<IntensityChange>& intensities, const Extent& patch) {
  constexpr float unit = 1.0F / 64;  // so that weights are exact, and labels tie alike everywhere
  const Extent room{patch[0] + 2, patch[1] + 3, patch[2] + 1};
  const std::vector<SampleGeometry> geometries{
      {.patch_to_crop = {{{1, 0, 0, -1},
                          {0, -1, 0, static_cast<float>(patch[1] - 2)},
                          {0, 0, 1, 1}}},
       .crop = {patch[0] - 2, patch[1], patch[2]}},
      {.patch_to_crop = {{{58 * unit, 11 * unit, -7 * unit, 23 * unit},
                          {-14 * unit, 71 * unit, 9 * unit, 45 * unit},
                          {5 * unit, -10 * unit, -61 * unit, static_cast<float>(patch[2] - 1)}}},
       .crop = room,
       .interpolated = 1}};
  const CropInputs crops{t.records(geometries), t.records(intensities),
                         t.noise(declare_crops(t.graph, 2, 2, room).images)};
  input_from_crops(t.graph, t.forward, crops, patch, true);
  t.forward.emplace_back(ResampleLabels{t.labels(2, room, 3), crops.geometries,
                                        t.graph.planes(DType::u8, 2, patch, Lifetime::transient)});
}

void add_augmentations(Table& table) {
  const auto add = [&](const char* name, const IntensityChange& first,
                       const IntensityChange& second, Extent patch = {5, 7, 9}) {
    table.push_back({name, [=](Trial& t) { augment(t, {first, {}, second, first}, patch); }});
  };
  add("resample", {}, {});
  add("noise_and_brightness", {.noise_key = 7, .noise = 0.3F}, {.brightness = 1.2F});
  add("blur", {.blur = {0.6F, 0.6F, 1}}, {.blur = {0, 0.9F, 0.5F}});
  add("contrast", {.contrast = 1.25F}, {.contrast = 0.75F});
  add("low_resolution", {.resolution = {0.55F, 0.55F, 0.55F}}, {.resolution = {1, 0.8F, 0.7F}});
  add("gamma", {.gamma = 0.7F}, {.inverted_gamma = 1.5F}, {17, 31, 33});
  add("restore_zeros", {.noise_key = 7, .noise = 0.3F, .keeps_zeros = 1}, {.noise = 0.3F});
  add("all_changes", {3, 0.1F, 0.8F, 1.1F, 1.3F, 1.2F, {0.5F, 0.5F, 0.5F}, {0.6F, 0.6F, 0.6F}}, {});
}

void add_flat_augmentation(Table& table) {
  table.push_back({"all_changes_in_2d", [](Trial& t) {
                     constexpr float unit = 1.0F / 64;
                     const Extent room{1, 40, 47};
                     const SampleGeometry turned{
                         .patch_to_crop = {{{1, 0, 0, 0},
                                            {0, 71 * unit, 19 * unit, -135 * unit},
                                            {0, -20 * unit, 61 * unit, 9}}},
                         .crop = room,
                         .interpolated = 1};
                     const IntensityChange all{
                         3, 0.1F, 0.8F, 1.1F, 1.3F, 1.2F, {0.5F, 0.5F, 0.5F}, {1, 0.6F, 0.6F}};
                     const CropInputs crops{t.records(std::vector{turned}),
                                            t.records(std::vector{all, IntensityChange()}),
                                            t.noise(declare_crops(t.graph, 1, 2, room).images)};
                     input_from_crops(t.graph, t.forward, crops, {1, 36, 44}, true);
                     t.forward.emplace_back(ResampleLabels{
                         t.labels(1, room, 3), crops.geometries,
                         t.graph.planes(DType::u8, 1, {1, 36, 44}, Lifetime::transient)});
                   }});
}

/// The middle of a patch, with its margins.
void add_augmented_parts(Table& table) {
  for (const int axis : {0, 2}) {
    table.push_back(
        {concat("all_changes_of_a_part_along_", axis), [=](Trial& t) {
           const IntensityChange all{
               3, 0.1F, 0.8F, 1.1F, 1.3F, 1.2F, {0.5F, 0.5F, 0.5F}, {0.6F, 0.6F, 0.6F}};
           augment(t, {all, {}, {}, all}, {12, 7, 12});
           t.forward = with_split(t.graph, t.forward,
                                  {.parts = 3, .part = 1, .axis = axis, .units = 3, .margin = 2});
           // With no other part to hear from, its own statistics stand for the patch's.
           std::erase_if(t.forward,
                         [](const Op& op) { return std::holds_alternative<Exchange>(op); });
           for (Op& op : t.forward) {
             auto* merge = std::get_if<Merge>(&op);
             if (merge == nullptr) continue;
             merge->table = merge->table.slice(merge->result.channels, merge->result.channels);
             merge->shares = {1};
           }
         }});
  }
}

void add_exchanges(Table& table) {
  for (const int axis : {0, 1, 2}) {
    table.push_back(
        {concat("slices_along_", axis), [=](Trial& t) {
           const Tensor from = t.noise(t.graph.activation(2, {9, 11, 13}, 21));
           Extent extent = from.extent;
           extent[axis] = 5;
           const auto target = [&] { return t.noise(t.graph.activation(2, extent, 21)); };
           t.forward = {
               CopySlices{from, {axis, 4, 3}, target(), 1},
               CopySlices{from, {axis, 8, 1}, target(), 4, true},
               CopySlices{t.labels(2, from.extent, 200), {axis, 2, 4}, t.labels(2, extent, 200)},
               Clear{target()}};
         }});
  }
  table.push_back({"messages_keep_their_order", [](Trial& t) {
                     const Tensor first = t.noise(t.graph.activation(2, {1, 5, 7}, 3));
                     const Tensor second = t.labels(1, {3, 5, 7}, 200);
                     t.forward = {Exchange{{{first}, {second}},
                                           {{t.graph.like(first)}, {t.graph.like(second)}}},
                                  Wait{Mesh::Axis::parts}};
                   }});
  table.push_back({"merges", [](Trial& t) {
                     using enum Merge::Rule;
                     for (const Merge::Rule rule : {sum, mean, moments, statistics}) {
                       const Tensor found =
                           t.noise(t.graph.array(DType::f32, 3 * 1200, Lifetime::persistent), 5, 1);
                       t.forward.emplace_back(
                           Merge{found,
                                 t.graph.array(DType::f32, 1200, Lifetime::transient),
                                 rule,
                                 {0.25F, 0.125F, 0.625F}});
                     }
                   }});
}

void add_windows(Table& table) {
  const auto add = [&](const char* name, int classes, Extent patch,
                       const std::vector<WindowPlacement>& windows,
                       Readout readout = Readout::softmax) {
    table.push_back({name, [=](Trial& t) {
                       const Extent& volume = windows.front().volume;
                       const Tensor canvas = t.noise(
                           t.graph.planes(DType::f32, patch[0], {classes, volume[1] + 1, volume[2]},
                                          Lifetime::persistent),
                           0, 0.01);
                       for (const WindowPlacement& window : windows) {
                         t.forward.emplace_back(
                             AccumulateWindow{t.noise(t.graph.activation(1, patch, classes)),
                                              t.records(std::vector{window}), canvas, readout});
                       }
                     }});
  };
  add("windows_wrap_and_flip", 3, {4, 6, 70},
      {{{9, 8, 75}, {3, 1, 5}, {0, 0, 0}}, {{9, 8, 75}, {3, 2, 0}, {1, 0, 1}}});
  add("window_of_regions", 3, {4, 4, 6}, {{{5, 5, 9}, {1, 0, 2}, {0, 1, 0}}}, Readout::sigmoid);
  add("window_of_a_restoration", 2, {1, 4, 6}, {{{5, 5, 9}, {1, 0, 2}, {0, 1, 0}}}, Readout::none);
  add("window_of_a_classifier", 3, {1, 1, 1}, {{{1, 1, 1}}});
  add("window_overhangs", 11, {6, 8, 8}, {{{3, 5, 9}, {-1, -2, 1}, {0, 1, 0}}});
}

}  // namespace

const std::vector<OperatorCase>& operator_table() {
  static const Table table = [] {
    Table cases;
    for (const auto add :
         {add_convolutions, add_norms, add_nodes, add_emphases, add_losses, add_partial_losses,
          add_objectives, add_answers, add_heads, add_updates, add_augmentations,
          add_flat_augmentation, add_augmented_parts, add_exchanges, add_windows})
      add(cases);
    return cases;
  }();
  return table;
}

}  // namespace voxtrain::testing
