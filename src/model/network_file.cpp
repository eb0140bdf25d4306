#include "voxtrain/model/network_file.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format weights_format{"voxtrain weights", 1};
constexpr const char* shifts_name = "lineage/prior_shifts";

Json parse_network(const std::string& text) try {
  constexpr int deepest = 8;
  std::vector<std::set<Json>> keys(deepest + 2);
  return Json::parse(
      text,
      [&](int depth, Json::parse_event_t event, const Json& value) {
        require(depth <= deepest, "it is nested over ", deepest, " deep; give a list of nodes");
        if (event == Json::parse_event_t::object_start) keys[depth + 1].clear();
        if (event != Json::parse_event_t::key) return true;
        require(keys[depth].insert(value).second, "an object has the key ", abridged(value.dump()),
                " twice; keep one");
        require(keys[depth].size() <= 32, "an object has over 32 keys; give a list of nodes");
        return true;
      },
      true, true);
} catch (const Json::exception& error) {
  const std::string cause = error.what();
  fail(abridged(cause.substr(cause.find("] ") + 2), 500), "; correct the file");
}

/// Instance norm would take each channel's mean out, and that is all that pooling keeps.
void replace_fresh_batch_norms(NetworkFile& file) {
  std::vector<bool> is_pooled;
  for (const Node& node : file.network.nodes)
    is_pooled.push_back(
        node.kind == Node::Kind::global_mean_pool || node.kind == Node::Kind::global_max_pool ||
        node.kind == Node::Kind::linear ||
        (!node.inputs.empty() &&
         std::ranges::all_of(node.inputs, [&](int input) { return is_pooled[input]; })));
  std::vector<std::string> replaced;
  for (std::size_t i = 0; i < is_pooled.size(); ++i) {
    Node& node = file.network.nodes[i];
    if (node.kind != Node::Kind::batch_norm ||
        (file.weights.contains(node.mean()) && file.weights.contains(node.variance())))
      continue;
    node.kind = is_pooled[i] || is_pooled[file.network.outputs.front()] ? Node::Kind::group_norm
                                                                        : Node::Kind::instance_norm;
    replaced.push_back(node.name);
  }
  if (!replaced.empty())
    note(file.network.name,
         ": a batch norm without trained statistics would depend on how samples are dealt to "
         "ranks, so each sample is normalised alone in ",
         some_of(replaced, 3));
}

}  // namespace

Weights NetworkFile::weights_as_trained(const NetworkPlan& plan) const {
  Model model{.weights = weights};
  model.plan.network = plan;
  if (const auto bias = weights.find(head_bias(plan));
      bias != weights.end() && bias->second.values.size() == prior_shifts.size())
    model.plan.prior_shifts = prior_shifts;
  model.shift_logits(-1);
  return model.weights;
}

NetworkFile read_network(const Path& path) {
  const std::string text = as_utf8(read_text(path, std::size_t{4} << 20U), path);
  NetworkFile file;
  Path weights;
  try {
    const Json json = parse_network(text);
    file.network = nodes_from(json, {"weights"});
    require(json.value("weights", Json("")).is_string(),
            R"("weights" is not a file's name; give one, or leave it out)");
    weights = json.value("weights", "");
  } catch (const Error& error) {
    fail(path.string(), ": ", error.what());
  }
  if (file.network.name.empty()) file.network.name = name_as_utf8(path.filename().string());
  if (!weights.empty()) {
    weights = path.parent_path() / weights;
    require(std::filesystem::exists(weights), path.string(), ": its weights, ", weights.string(),
            R"(, are missing; copy them too, or remove "weights" to start afresh)");
    const h5::File stored = h5::File::open(weights, weights_format, "export the network again");
    file.weights = read_weights(stored, "parameters");
    file.lineage = Lineage::read_from(stored).value_or(Lineage());
    if (stored.has("lineage") && stored.has(shifts_name))
      file.prior_shifts = stored.read<float>(shifts_name);
  }
  replace_fresh_batch_norms(file);
  return file;
}

std::map<Path, std::string> network_files(const Model& model, const Path& path) {
  const NetworkPlan& plan = model.plan.network;
  const Network network = nodes_of(plan);
  Weights weights = model.weights;
  for (auto& [name, tensor] : weights) {
    if (network.dimensions == 2 && tensor.dims.size() == 5)
      tensor.dims.erase(tensor.dims.begin() + 2 + flat_axis(plan.patch));
  }
  h5::File stored = h5::File::in_memory(weights_format);
  write_weights(stored, "parameters", weights);
  model.lineage.write_to(stored);
  if (!model.plan.prior_shifts.empty()) stored.write(shifts_name, model.plan.prior_shifts);
  const Bytes bytes = stored.take_bytes();

  const Path weights_path = Path(path).replace_extension(".weights.h5");
  Json json = json_of(network);
  json["weights"] = weights_path.filename().string();
  return {{path, network_text(json)},
          {weights_path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}}};
}

}  // namespace voxtrain
