#include "voxtrain/model/model.hpp"

#include "voxtrain/image/deflate.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format model_format{"voxtrain model", 1};

}  // namespace

std::uint32_t Model::checksum() const {
  std::uint32_t sum = voxtrain::checksum(to_json_text(plan));
  for (const auto& [name, tensor] : weights) sum = voxtrain::checksum(tensor.values, sum);
  return sum;
}

Bytes model_image(const Model& model) {
  h5::File file = h5::File::in_memory(model_format);
  file.set_text("plan", to_json_text(model.plan));
  write_weights(file, "parameters", model.weights);
  return file.take_image();
}

Model read_model(const Path& path) {
  require(std::filesystem::exists(path), path.string(),
          ": there is no such run or model; check the path");
  const Path model = std::filesystem::is_directory(path) ? path / "model.h5" : path;
  require(std::filesystem::exists(model), path.string(),
          ": has no model.h5, so it is not a run or its training is unfinished; run `voxtrain "
          "train` again to finish it");
  const h5::File file = h5::File::open(model, model_format,
                                       "copy it again, or remove it and run `voxtrain train` again "
                                       "to rewrite it from the checkpoint");
  return {parse_data_plan(file.text("plan"), model.string()), read_weights(file, "parameters")};
}

}  // namespace voxtrain
