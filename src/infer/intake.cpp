#include "intake.hpp"

#include "stamps.hpp"
#include "voxtrain/image/deflate.hpp"
#include "voxtrain/ingest/audit.hpp"

namespace voxtrain {

Intake::Intake(const Ensemble& ensemble, const PredictOptions& options)
    : ensemble_(ensemble),
      options_(options),
      plan_(ensemble.models.front().plan),
      reading_(options.reading),
      threads_(options.predictor.threads),
      reader_(options.predictor.threads) {
  reading_.resamples = reading_.resamples || plan_.resamples_channels;
  for (const ChannelPlan& channel : plan_.channels)
    reading_.as_suv.push_back(is_suv(channel.name) &&
                              channel.normalisation == Normalisation::clipped);
  for (const Model& model : ensemble.models) models_checksum_ += model.checksum();
  models_checksum_ = checksum(ensemble.keep_largest, models_checksum_);
}

void Intake::read_ahead(const CaseFiles& files) {
  const auto needs_hdf5 = [](const Path& file) { return ArrayName::of(file).has_value(); };
  if (std::ranges::any_of(files.images, needs_hdf5)) return;
  ahead_ = &files;
  incoming_ = reader_.add([this, files] { return prepare(files, read(files)); });
}

std::optional<Incoming> Intake::take_if_ready(const CaseFiles& files) try {
  if (!incoming_.valid()) return std::nullopt;
  Incoming incoming = incoming_.get();
  return ahead_ == &files ? std::optional(std::move(incoming)) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

Incoming Intake::take(const CaseFiles& files) {
  Incoming incoming;
  threads_.run([&] { incoming = prepare(files, read(files)); });
  return incoming;
}

Scan Intake::read_frames(const CaseFiles& files) {
  Scan frames;
  threads_.run([&] { frames = read_images(files, 0, reading_); });
  return frames;
}

Incoming Intake::take(const CaseFiles& files, Scan scan) {
  Incoming incoming;
  threads_.run([&] { incoming = prepare(files, std::move(scan)); });
  return incoming;
}

Scan Intake::read(const CaseFiles& files) const {
  return read_images(files, plan_.network.input_channels, reading_);
}

Incoming Intake::prepare(const CaseFiles& files, Scan scan) const {
  Incoming incoming{static_cast<const ScanPlace&>(scan), stamp_for(scan), scan.warnings};
  for (const std::string& doubt : audit_scan(scan, plan_, ensemble_.models.front().norms))
    incoming.warnings.push_back(concat(files.name, ": ", doubt));
  require(incoming.warnings.empty() || !options_.is_strict, join(incoming.warnings, "; and "),
          "; correct it, or leave out --strict");
  incoming.prepared = prepare_image(std::move(scan), files.images.front(), plan_);
  return incoming;
}

std::string Intake::stamp_for(const Scan& scan) const {
  std::uint32_t content = checksum(scan.grid.steps, checksum(scan.grid.origin));
  for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
  const bool was_trained_on = std::ranges::any_of(
      ensemble_.models,
      [hash = hash_of(scan)](const Model& model) { return model.lineage.has(hash); });
  return concat(prediction_stamp, std::hex, models_checksum_, " scan ", content, " mirror ",
                show_axes(ensemble_.mirror),
                options_.predictor.precision == DType::bf16 ? " bf16" : " fp32",
                was_trained_on ? trained_mark : "");
}

}  // namespace voxtrain
