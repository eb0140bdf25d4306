// A list of nodes as JSON, in a form that is short enough to write by hand.
#include <algorithm>
#include <charconv>
#include <span>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

using NodeKind = Node::Kind;

struct NodeForm {
  std::string_view op;
  std::string_view keys;  ///< that it may have, with spaces between

  [[nodiscard]] bool has(std::string_view key) const {
    return std::ranges::count(split(keys, ' '), key) > 0;
  }
};

/// In the order of the kinds.
constexpr std::array<NodeForm, 26> node_forms{{
    {"image"},
    {"conv", "channels kernel stride dilation padding groups weight bias"},
    {"conv_transpose", "channels stride kernel dilation padding output_padding groups weight bias"},
    {"linear", "channels weight bias"},
    {"instance_norm", "epsilon weight bias"},
    {"group_norm", "groups epsilon weight bias"},
    {"batch_norm", "epsilon weight bias"},
    {"scale", "weight bias"},
    {"layer_norm", "epsilon weight bias"},
    {"relu"},
    {"leaky_relu", "slope"},
    {"prelu", "shared weight"},
    {"gelu"},
    {"gelu_tanh"},
    {"silu"},
    {"sigmoid"},
    {"add"},
    {"multiply"},
    {"concat"},
    {"pad", "before after"},
    {"max_pool", "kernel stride padding ceil"},
    {"mean_pool", "kernel stride padding ceil counts_padding"},
    {"global_max_pool"},
    {"global_mean_pool"},
    {"upsample", "scale mode"},
    {"dropout", "rate unit"},
}};
static_assert(node_forms.size() == static_cast<std::size_t>(NodeKind::dropout) + 1);

const NodeForm& form_of(const Node& node) {
  return node_forms.at(static_cast<std::size_t>(node.kind));
}

constexpr int widest_window = 512;
constexpr int longest_stride = 64;

std::string shown(const Json& value) { return abridged(value.dump(), 80); }

[[noreturn]] void fail_as_unknown(const char* what, const std::string& word,
                                  const std::vector<std::string>& known) {
  const auto nearest = nearest_word(word, known);
  fail("unknown ", what, ' ', shown(word), "; ",
       nearest ? concat("did you mean \"", *nearest, "\"?") : "give one of " + some_of(known, 30));
}

void check_keys(const Json& json, const std::vector<std::string>& known) {
  require(json.is_object(), "it is ", shown(json), "; give an object, in braces");
  for (const auto& [key, value] : json.items()) {
    if (std::ranges::count(known, key) == 0) fail_as_unknown("key", key, known);
  }
}

/// It is also a name in HDF5, ONNX and PyTorch.
std::string name_from(const Json& value) {
  const std::string name = value.is_string() ? value.get<std::string>() : "";
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  require(name.size() <= 200 && std::ranges::all_of(name, is_plain) &&
              concat('.', name, '.').find("..") == std::string::npos,
          shown(value),
          " is not a name; give up to 200 letters, digits, _ and -, with single dots between");
  return name;
}

/// Reads a key's value into a member, if the key is there.
struct KeyReader {
  void reject(const char* key, const std::string& wanted) const {
    fail('"', key, "\" is ", shown(json.at(key)), "; give ", wanted);
  }

  static bool is_within(const Json& value, double least, double most) {
    return value.is_number() && value.get<double>() >= least && value.get<double>() <= most;
  }
  static bool is_whole(const Json& value, int least, int most) {
    return is_within(value, least, most) && value.get<double>() == std::floor(value.get<double>());
  }

  void count(const char* key, int& member, int least, int most) const {
    if (!json.contains(key)) return;
    if (!is_whole(json[key], least, most))
      reject(key, concat("a whole number from ", least, " to ", most));
    member = json[key];
  }

  void number(const char* key, float& member, float least, float most) const {
    if (!json.contains(key)) return;
    if (!is_within(json[key], least, most))
      reject(key, concat("a number from ", least, " to ", most));
    member = json[key];
  }

  void flag(const char* key, bool& member) const {
    if (json.contains(key) && !json[key].is_boolean()) reject(key, "true or false");
    member = json.value(key, member);
  }

  void sides(const char* key, Extent& member, int least, int most) const {
    if (!json.contains(key)) return;
    const Json list = json[key].is_array() ? json[key] : Json(std::vector(dimensions, json[key]));
    if (std::ssize(list) != dimensions ||
        !std::ranges::all_of(list, [&](const Json& side) { return is_whole(side, least, most); }))
      reject(key,
             concat("a whole number from ", least, " to ", most, ", or a list of ", dimensions));
    std::ranges::copy(list, member.end() - dimensions);
  }

  void choice(const char* key, int& member, const std::vector<std::string>& words) const {
    if (!json.contains(key)) return;
    member = static_cast<int>(
        std::ranges::find_if(words, [&](const std::string& word) { return json[key] == word; }) -
        words.begin());
    if (member == std::ssize(words)) reject(key, "one of " + join(words, ", "));
  }

  void parameter(const char* key, std::string& member) const {
    if (!json.contains(key) || json[key] == true) return;
    member = json[key] == false ? "" : name_from(json[key]);
  }

  const Json& json;
  int dimensions;
};

const std::vector<std::string> upsampling_modes{"nearest", "linear", "linear_corners"};
const std::vector<std::string> dropout_units{"value", "channel", "sample"};

void read_window(const KeyReader& read, Node& node) {
  if (node.kind == NodeKind::conv_transpose) {
    read.sides("stride", node.stride, 1, longest_stride);
    node.kernel = node.stride;
  }
  read.sides("kernel", node.kernel, 1, widest_window);
  const bool pools = node.kind == NodeKind::max_pool || node.kind == NodeKind::mean_pool;
  require(!pools || read.json.contains("kernel"),
          R"(it has no "kernel"; give the size of its window)");
  if (pools) node.stride = node.kernel;
  read.sides("stride", node.stride, 1, pools ? widest_window : longest_stride);
  read.sides("dilation", node.dilation, 1, longest_stride);
  for (int axis = 0; axis < 3 && node.kind == NodeKind::conv; ++axis)
    node.padding[axis] = node.dilation[axis] * (node.kernel[axis] - 1) / 2;
  read.sides("padding", node.padding, 0, widest_window);
  read.sides("output_padding", node.after, 0, longest_stride);
  for (int axis = 0; axis < 3; ++axis) {
    if (node.after[axis] >= node.stride[axis])
      read.reject("output_padding", "less than the stride");
    if (pools && 2 * node.padding[axis] > node.kernel[axis])
      read.reject("padding", "half of the kernel at most");
  }
}

/// All but its inputs.
Node node_from(const Json& json, int dimensions, const std::string& name) {
  require(json.is_object() && json.contains("op") && json["op"].is_string(),
          R"(it has no "op"; give one, as in {"op": "relu"})");
  std::vector<std::string> ops;
  for (const NodeForm& form : std::span(node_forms).subspan(1)) ops.emplace_back(form.op);
  const auto op = std::ranges::find(ops, json["op"].get<std::string>());
  if (op == ops.end()) fail_as_unknown("op", json["op"], ops);
  Node node{static_cast<NodeKind>(op - ops.begin() + 1), name};
  const NodeForm& form = form_of(node);
  check_keys(json, split(trimmed(concat("op name inputs ", form.keys)), ' '));

  const KeyReader read{json, dimensions};
  require(!node.has_filter() || json.contains("channels"),
          R"(it has no "channels"; give a number, or "outputs" for the task's)");
  if (json.value("channels", Json()) != "outputs")
    read.count("channels", node.channels, 1, max_channels);
  read_window(read, node);
  read.sides("before", node.padding, -widest_window, widest_window);
  read.sides("after", node.after, -widest_window, widest_window);
  read.count("groups", node.groups, 1, max_channels);
  if (form.has("weight")) node.weight = name + ".weight";
  if (form.has("bias")) node.bias = name + ".bias";
  read.parameter("weight", node.weight);
  read.parameter("bias", node.bias);
  if (node.weight.empty() && form.has("weight") && !node.is_norm())
    read.reject("weight", "a name, or leave it out");
  read.number("epsilon", node.epsilon, 1e-20F, 1);
  read.number("slope", node.slope, -100, 100);
  read.flag("shared", node.shares_slope);
  read.flag("ceil", node.rounds_up);
  if (node.kind == NodeKind::mean_pool) {
    bool counts_padding = true;
    read.flag("counts_padding", counts_padding);
    node.rule = counts_padding ? Regridding::Rule::mean : Regridding::Rule::mean_inside;
  }
  int chosen = 0;
  if (node.kind == NodeKind::upsample) {
    std::fill_n(node.stride.end() - dimensions, dimensions, 2);
    read.sides("scale", node.stride, 1, longest_stride);
    read.choice("mode", chosen, upsampling_modes);
    node.rule = static_cast<Regridding::Rule>(static_cast<int>(Regridding::Rule::nearest) + chosen);
  }
  if (node.kind == NodeKind::dropout) {
    node.rate = 0.5F;
    read.number("rate", node.rate, 0, 0.99F);
    read.choice("unit", chosen, dropout_units);
    node.unit = static_cast<Dropout::Unit>(chosen);
  }
  return node;
}

Json sides_json(const Extent& sides, int dimensions) {
  const std::vector list(sides.end() - dimensions, sides.end());
  return std::ranges::count(list, list.front()) == dimensions ? Json(list.front()) : Json(list);
}

/// The shortest decimals that give the same float.
Json number_json(float value) {
  std::array<char, 32> digits{};
  std::to_chars(digits.data(), &digits.back(), value);
  return Json::parse(digits.data());
}

/// Each of its keys, but for those whose absence would read the same.
Json keys_of(const Node& node, int dimensions) {
  const auto sides = [&](const Extent& extent) { return sides_json(extent, dimensions); };
  const auto parameter = [](const std::string& name) {
    return name.empty() ? Json(false) : Json(name);
  };
  const int mode =
      std::max(static_cast<int>(node.rule) - static_cast<int>(Regridding::Rule::nearest), 0);
  const Json all{
      {"channels", node.channels == Node::outputs ? Json("outputs") : Json(node.channels)},
      {"kernel", sides(node.kernel)},
      {"stride", sides(node.stride)},
      {"scale", sides(node.stride)},
      {"dilation", sides(node.dilation)},
      {"padding", sides(node.padding)},
      {"before", sides(node.padding)},
      {"output_padding", sides(node.after)},
      {"after", sides(node.after)},
      {"groups", node.groups},
      {"weight", parameter(node.weight)},
      {"bias", parameter(node.bias)},
      {"epsilon", number_json(node.epsilon)},
      {"slope", number_json(node.slope)},
      {"rate", number_json(node.rate)},
      {"shared", node.shares_slope},
      {"ceil", node.rounds_up},
      {"counts_padding", node.rule == Regridding::Rule::mean},
      {"mode", upsampling_modes.at(mode)},
      {"unit", dropout_units.at(static_cast<std::size_t>(node.unit))}};
  Json json{{"name", node.name}, {"op", form_of(node).op}};
  for (const auto& [key, value] : all.items()) {
    if (form_of(node).has(key)) json[key] = value;
  }
  const Node whole = node_from(json, dimensions, node.name);
  for (const auto& [key, value] : all.items()) {
    // The padding's limits follow from these, so they stay.
    const bool is_needed = key == "channels" || (key == "stride" && node.after != Extent{}) ||
                           (key == "kernel" && (voxels(node.kernel) > 1 || !node.has_filter()));
    if (Json fewer = json;
        !is_needed && fewer.erase(key) > 0 && node_from(fewer, dimensions, node.name) == whole)
      json = fewer;
  }
  return json;
}

std::vector<int> places_of(const Json& names, const Network& network) {
  std::vector<int> places;
  for (const Json& name : names.is_array() ? names : Json::array({names})) {
    const auto found = std::ranges::find(network.nodes, name_from(name), &Node::name);
    require(found != network.nodes.end(), "no node before it is named ", shown(name),
            R"(; give an earlier node's name, or "image")");
    places.push_back(static_cast<int>(found - network.nodes.begin()));
  }
  return places;
}

void append_node(Network& network, const Json& json) {
  const auto place = static_cast<int>(network.nodes.size());
  const bool is_named = json.is_object() && json.contains("name");
  try {
    Node node = node_from(json, network.dimensions,
                          is_named ? name_from(json["name"]) : concat("node", place));
    require(std::ranges::count(network.nodes, node.name, &Node::name) == 0,
            "an earlier node has that name; give another");
    node.inputs =
        json.contains("inputs") ? places_of(json["inputs"], network) : std::vector{place - 1};
    const bool joins = node.kind >= NodeKind::add && node.kind <= NodeKind::concat;
    require(joins ? node.inputs.size() >= 2 && node.inputs.size() <= 128 : node.inputs.size() == 1,
            "it has ", counted(std::ssize(node.inputs), "input"), "; give ",
            joins ? "from 2 to 128" : "one", R"( in "inputs")");
    network.nodes.push_back(std::move(node));
  } catch (const Error& error) {
    fail("node ", is_named ? shown(json["name"]) : concat(place), ": ", error.what());
  }
}

}  // namespace

Json json_of(const Network& network) {
  const auto names_of = [&](const std::vector<int>& places) {
    Json names = Json::array();
    for (const int place : places) names.push_back(network.nodes[place].name);
    return names;
  };
  Json json{{"name", network.name}, {"dimensions", network.dimensions}};
  if (network.input_channels) json["input_channels"] = *network.input_channels;
  if (network.patch) json["patch"] = sides_json(*network.patch, network.dimensions);
  json["outputs"] = names_of(network.outputs);
  for (int place = 1; place < std::ssize(network.nodes); ++place) {
    const Node& node = network.nodes[place];
    json["nodes"].push_back(keys_of(node, network.dimensions));
    if (node.inputs != std::vector{place - 1})
      json["nodes"].back()["inputs"] = names_of(node.inputs);
  }
  return json;
}

Network nodes_from(const Json& json, const std::vector<std::string>& other_keys) {
  std::vector<std::string> keys{"nodes",          "name",  "dimensions",
                                "input_channels", "patch", "outputs"};
  append(keys, other_keys);
  check_keys(json, keys);
  Network network;
  KeyReader read{json, network.dimensions};
  if (json.contains("name") && !json["name"].is_string()) read.reject("name", "text");
  network.name = abridged(json.value("name", ""), 80);
  read.count("dimensions", network.dimensions, 2, 3);
  read.dimensions = network.dimensions;
  if (json.contains("input_channels"))
    read.count("input_channels", network.input_channels.emplace(), 1, max_channels);
  if (json.contains("patch")) read.sides("patch", network.patch.emplace(Extent{1, 1, 1}), 2, 4096);
  const Json nodes = json.value("nodes", Json());
  require(nodes.is_array() && !nodes.empty(), R"(it has no list of "nodes"; give one)");
  require(nodes.size() <= most_nodes, "it has ", nodes.size(), " nodes, and the limit is ",
          most_nodes, "; give a smaller network");
  for (const Json& node : nodes) append_node(network, node);
  try {
    network.outputs = places_of(json.value("outputs", Json(network.nodes.back().name)), network);
    require(!network.outputs.empty() && network.outputs.size() <= 16 &&
                std::ranges::count(network.outputs, 0) == 0,
            "give from 1 to 16 nodes, and not the image");
  } catch (const Error& error) {
    fail(R"("outputs": )", error.what());
  }
  return network;
}

std::string network_text(const Json& json) {
  std::string text = "{\n";
  for (const auto& [key, value] : json.items()) {
    if (key != "nodes")
      text += concat("  \"", key,
                     "\": ", value.dump(-1, ' ', false, Json::error_handler_t::replace), ",\n");
  }
  return concat(text, "  \"nodes\": [\n    ", join(json.at("nodes"), ",\n    "), "\n  ]\n}\n");
}

}  // namespace voxtrain
