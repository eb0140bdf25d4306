// The keys are the members' names, so renaming a member changes the format of checkpoints.
#include "voxtrain/plan/json.hpp"
#include "voxtrain/run/settings.hpp"

namespace voxtrain {

NLOHMANN_JSON_SERIALIZE_ENUM(Optimiser::Kind, {{Optimiser::Kind::nesterov, "nesterov"},
                                               {Optimiser::Kind::adamw, "adamw"},
                                               {Optimiser::Kind::muon, "muon"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Optimiser, kind, momentum, square_momentum,
                                                weight_decay, clip_norm, adamw_rate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Chance, probability, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Augmentation, foreground, jitter, rotation,
                                                flat_rotation, scaling, noise, blur, brightness,
                                                contrast, low_resolution, gamma, inverted_gamma,
                                                mirror, noise_is_deviation, centres_by_slot,
                                                keeps_zeros, off_centre, favours_rare_labels, flat,
                                                keeps_priors, tilts_by_spacing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Objective, lift, miss_weight, is_focal,
                                                hardest_share, stray_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Freedom, checkups, strengthens, may_mirror)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, name, optimiser, warm_up, decay_power, augmentation,
                                   strength, loss, objective, freedom)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Length, steps, seconds)

namespace {

/// A run from before these could be chosen has its recipe's own.
Recipe recipe_from(const nlohmann::json& stored) {
  nlohmann::json all{{"strength", stored.at("name") == "fast" ? "light" : "nnunet"},
                     {"loss", "dice"},
                     {"objective", Objective()},
                     {"freedom", Freedom()}};
  all.update(stored);
  return all.get<Recipe>();
}

}  // namespace

std::string to_json_text(const Settings& settings) {
  return json_text({{"store_identity", settings.store_identity},
                    {"network", json_of(settings.network)},
                    {"recipe", nlohmann::json(settings.recipe)},
                    {"length", nlohmann::json(settings.length)},
                    {"batch_size", settings.batch_size},
                    {"learning_rate", settings.learning_rate},
                    {"fold", settings.fold == all_folds ? Json("all") : Json(settings.fold)},
                    {"seed", settings.seed},
                    {"init_from", settings.init_from},
                    {"spacing", settings.spacing ? Json(*settings.spacing) : Json()},
                    {"reason", settings.reason},
                    {"plan_memory", settings.plan_memory},
                    {"channels", json_of(settings.channels)},
                    {"frozen", settings.frozen},
                    {"label_weights", settings.label_weights},
                    {"post_processing", json_of(settings.post)},
                    {"given_weights", settings.has_given_weights},
                    {"pictures", settings.draws_snapshots}});
}

Settings parse_settings(const std::string& text, const std::string& source) try {
  const Json json = Json::parse(text);
  return {.store_identity = json.at("store_identity"),
          .network = network_from(json.at("network")),
          .recipe = recipe_from(json.at("recipe")),
          .length = nlohmann::json(json.at("length")).get<Length>(),
          .batch_size = json.at("batch_size"),
          .learning_rate = json.at("learning_rate"),
          .fold = json.at("fold") == "all" ? all_folds : json.at("fold").get<int>(),
          .seed = json.at("seed"),
          .init_from = json.value("init_from", ""),
          .spacing = json.value("spacing", Json()).is_null()
                         ? std::nullopt
                         : std::optional(json.at("spacing").get<Spacing>()),
          .reason = json.value("reason", ""),
          .plan_memory = json.value("plan_memory", std::int64_t{0}),
          .channels = channel_plans_from(json.value("channels", Json::array())),
          .frozen = json.value("frozen", std::vector<std::string>()),
          .label_weights = json.value("label_weights", std::map<std::string, double>()),
          .post = post_processing_from(json.value("post_processing", Json())),
          .has_given_weights = json.value("given_weights", false),
          .draws_snapshots = json.value("pictures", true)};
} catch (const std::exception& error) {
  fail(source, ": its settings are damaged (", error.what(), "); restore the file from a copy");
}

}  // namespace voxtrain
