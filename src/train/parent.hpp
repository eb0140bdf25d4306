// The model that a run is fine-tuned from.
#pragma once

#include "voxtrain/model/model.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// `options.init_from`; or of a folder of folds, the run that held out the same fold.
Path parent_path(const Invocation& options, const StoreIndex& store);

/// With its weights as they were trained.
Model read_parent(const Path& path, const RunFolder& child, const StoreIndex& store);

FromModel origin_in(const DataPlan& parent, const Path& path);

/// Where the run cannot show the parent's weights their input as they learnt it.
Doubts doubts_about_parent(const FromModel& parent, const Settings& settings,
                           const Choices& choices, const StoreIndex& store);

/// Where the labels differ, the heads keep only their rows for those of the same name.
void fit_heads(Model& source, const NetworkPlan& network, const DataPlan& plan);

/// Refuses weights of which no tensor fits.
void say_what_fits(const Weights& weights, const NetworkPlan& network, const Path& path);

}  // namespace voxtrain
