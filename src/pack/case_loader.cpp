#include "case_loader.hpp"

#include "pack_task.hpp"
#include "voxtrain/cases/prepare_case.hpp"
#include "voxtrain/cases/read_images.hpp"
#include "voxtrain/dataset/tfrecords.hpp"

namespace voxtrain {

CaseLoader::CaseLoader(const Dataset& dataset, Reading reading)
    : dataset_(dataset), reading_(std::move(reading)) {
  for (const std::string& channel : dataset.channels) reading_.as_suv.push_back(is_suv(channel));
}

LoadedCase CaseLoader::load(const CaseFiles& files) {
  const auto channels = static_cast<int>(dataset_.channels.size());
  const Path& image = files.images.front();
  LoadedCase loaded;
  Scan record_mask;
  if (dataset_.records) {
    if (!stream_ || stream_->file() != image) stream_ = std::make_unique<FileStream>(image);
    RecordCase record = read_record_case(*stream_, files, *dataset_.records);
    loaded.scan = std::move(record.image);
    fill_non_finite(loaded.scan, concat(image.string(), ", case ", files.name));
    fit_channels(loaded.scan, channels, image);
    record_mask = std::move(record.mask);
  } else {
    loaded.scan = read_images(files, channels, reading_);
  }
  const auto its_mask = [&] {
    return dataset_.records ? mask_from(std::move(record_mask), image, dataset_.labelling)
                            : read_mask(files.mask, dataset_.labelling, &loaded.scan, reading_);
  };
  const auto& task = part_of<PackTask>(dataset_.task);
  if (!files.full_mask.empty()) {
    const auto full_mask = [&] {
      return read_mask(files.full_mask, dataset_.labelling, &loaded.scan, reading_);
    };
    task.load_targets(loaded, image, full_mask, dataset_.labelling, reading_);
    loaded.full_labels = std::move(loaded.labels);
  }
  task.load_targets(loaded, image, its_mask, dataset_.labelling, reading_);
  return loaded;
}

PackedCase pack_case(CaseLoader& loader, const CaseFiles& files, const DataPlan& plan,
                     Doubts& losses) try {
  auto [scan, labels, unnamed, full_labels] = loader.load(files);
  PackedCase packed = prepare_image(std::move(scan), files.images.front(), plan);
  losses = part_of<PackTask>(plan.network.task).pack_targets(packed, std::move(labels), plan);
  if (!full_labels.values.empty()) packed.original_mask = std::move(full_labels);
  return packed;
} catch (const std::bad_alloc&) {
  fail(files.name, ": ", too_large_for_memory(files));
}

}  // namespace voxtrain
