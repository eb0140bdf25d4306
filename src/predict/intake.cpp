#include "intake.hpp"

#include "stamps.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/audit.hpp"
#include "voxtrain/cases/prepare_case.hpp"
#include "voxtrain/cases/read_images.hpp"
#include "voxtrain/compression/checksum.hpp"

namespace voxtrain {

Intake::Intake(const Ensemble& ensemble, const PredictOptions& options, std::optional<GroupKey> key)
    : ensemble_(ensemble),
      options_(options),
      plan_(ensemble.models.front().plan),
      reading_(as_planned(options.reading, plan_)),
      key_(std::move(key)),
      threads_(options.predictor.threads),
      reader_(options.predictor.threads) {
  for (const ChannelPlan& channel : plan_.channels)
    reading_.as_suv.push_back(is_suv(channel.name) &&
                              channel.normalisation == Normalisation::clipped);
  for (const Model& model : ensemble.models) models_checksum_ += model.checksum();
  models_checksum_ = checksum(values_of(ensemble.specks), models_checksum_);
  for (const SpeckRule& rule : ensemble.specks)
    models_checksum_ = checksum(std::vector{rule.millilitres}, models_checksum_);
}

std::uint64_t Intake::voxels_hash(const CaseFiles& files) const { return hash_of(read(files)); }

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
  Incoming incoming{static_cast<const ScanPlace&>(scan), stamp_for(files, scan), scan.doubts};
  Doubts& doubts = incoming.doubts;
  expect_geometry(doubts, plan_);
  append(doubts, audit_scan(scan, plan_, ensemble_.models.front().norms));
  if (ensemble_.cases && says_trained(incoming.stamp))
    doubts.push_back(doubt_of({}, Doubt::trained_on,
                              "has a held-out case's name, but the model was trained on this scan "
                              "or its patient; give the scans that the store was packed from"));
  check_case(doubts, options_.scrutiny);
  doubts = of_case(files.name, doubts);
  incoming.prepared = prepare_image(std::move(scan), files.images.front(), plan_);
  return incoming;
}

std::string Intake::stamp_for(const CaseFiles& files, const Scan& scan) const {
  std::uint32_t content = checksum(scan.grid.steps, checksum(scan.grid.origin));
  for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
  const bool was_trained_on = std::ranges::any_of(
      ensemble_.models,
      [hash = hash_of(scan), group = key_ ? key_->hash(group_hash(files)) : 0](const Model& model) {
        return model.lineage.has(hash) || model.lineage.has(group);
      });
  return concat(prediction_stamp, std::hex, models_checksum_, " scan ", content, " mirror ",
                show_axes(ensemble_.mirror),
                options_.predictor.precision == DType::bf16 ? " bf16" : " fp32",
                was_trained_on ? trained_mark : "");
}

}  // namespace voxtrain
