#pragma once

#include "voxtrain/api/session.hpp"
#include "voxtrain/base/doubts.hpp"
#include "voxtrain/model/onnx.hpp"

namespace voxtrain::api {

struct ExportOptions {
  std::string runs;  ///< as for `predict`
  Path output;
  bool is_bundle = false;   ///< for MONAI, rather than one ONNX file
  bool is_network = false;  ///< NET.json with its weights, rather than that
  AxisOrder order = AxisOrder::zyx;
  bool takes_best = false;
  bool overwrite = false;
  Scrutiny scrutiny;
  PostChoices post;
};

/// Not collective. Returns the plan of the first model.
DataPlan export_models(const ExportOptions& options);

}  // namespace voxtrain::api
