#include "case_loader.hpp"

#include <set>
#include "pack_task.hpp"
#include "voxtrain/cases/fit_mask.hpp"
#include "voxtrain/cases/grids.hpp"
#include "voxtrain/cases/prepare_case.hpp"
#include "voxtrain/cases/read_images.hpp"
#include "voxtrain/dataset/tfrecords.hpp"

namespace voxtrain {

namespace {

void add_mask(LoadedCase& loaded, Mask mask, const Path& image, const Labelling& labelling,
              const Reading& reading) {
  // What is doubtful in a header that the mask shares with its image has been said.
  if (lie_alike(mask.space, loaded.scan.space))
    std::erase_if(mask.doubts, [&](const Doubt& doubt) {
      return is_about_geometry(doubt) ||
             std::ranges::count(loaded.scan.doubts, doubt.text, &Doubt::text) > 0;
    });
  const bool is_predicted = is_bare_prediction(mask);
  fit_mask(mask, loaded.scan, image, reading);
  if (is_predicted)
    mask.doubts.push_back(doubt_about(mask.file, Doubt::own_prediction,
                                      "is a prediction of voxtrain's that nobody has corrected; "
                                      "give a mask that a person drew or checked"));
  loaded.labels = label_indices(mask, labelling);
  loaded.drawn = drawn_in(mask, loaded.drawn, labelling);
  loaded.unnamed = std::move(mask.unnamed);
  std::ranges::move(mask.doubts, std::back_inserter(loaded.scan.doubts));
}

/// The loss takes the background to hold the labels that were not drawn.
void clear_undrawn(LoadedCase& loaded, const Path& mask, const Labelling& labelling) {
  if (!labelling.regions.empty() || std::ranges::count(loaded.drawn, 0) == 0) return;
  std::set<std::string> cleared;
  Label last = 0;
  for (Label& label : loaded.labels.values) {
    if (label == ignored_label || loaded.drawn[label] != 0) continue;
    if (std::exchange(last, label) != label) cleared.insert(labelling.labels[label].name);
    label = 0;
  }
  if (!cleared.empty())
    loaded.scan.doubts.push_back(
        doubt_about(mask, Doubt::undrawn_label, "has ", join(cleared, ", "),
                    ", which its labels_drawn leaves out; that is not learnt from it"));
}

/// From a source's own labels to the dataset's.
void translate(LoadedCase& loaded, const Source& source, const Labelling& joint) {
  if (source.labels.empty()) return;
  for (Volume<Label>* labels : {&loaded.labels, &loaded.full_labels}) {
    for (Label& label : labels->values)
      label = label == ignored_label ? label : source.labels[label];
  }
  for (DrawnLabels* drawn : {&loaded.drawn, &loaded.drawn_in_reference}) {
    DrawnLabels all(joint.outputs() + 1);
    all[0] = joint.regions.empty() ? 1 : 0;  // the background, which a source's regions leave out
    for (std::size_t i = 0; i < drawn->size(); ++i) all[source.outputs[i]] = (*drawn)[i];
    drawn->assign(all.begin(), all.end() - 1);
  }
}

}  // namespace

CaseLoader::CaseLoader(const Dataset& dataset, Reading reading)
    : dataset_(dataset), own_{dataset.labelling, dataset.records}, reading_(std::move(reading)) {
  for (const std::string& channel : dataset.channels) reading_.as_suv.push_back(is_suv(channel));
}

LoadedCase CaseLoader::load(const CaseFiles& files) {
  const auto channels = static_cast<int>(dataset_.channels.size());
  const Path& image = files.images.front();
  const Source& source = dataset_.sources.empty() ? own_ : dataset_.sources[files.source];
  LoadedCase loaded;
  Scan record_mask;
  if (source.records) {
    if (!stream_ || stream_->file() != image) stream_ = std::make_unique<FileStream>(image);
    RecordCase record = read_record_case(*stream_, files, *source.records);
    loaded.scan = std::move(record.image);
    fill_non_finite(loaded.scan, concat(image.string(), ", case ", files.name));
    fit_channels(loaded.scan, channels, image);
    record_mask = std::move(record.mask);
  } else {
    loaded.scan = read_images(files, channels, reading_);
  }
  if (!part_of<StoreTask>(dataset_.task).volumes().empty())
    load_masks(loaded, files, source, std::move(record_mask));
  return loaded;
}

void CaseLoader::load_masks(LoadedCase& loaded, const CaseFiles& files, const Source& source,
                            Scan record_mask) const {
  const Labelling& own = source.labelling;
  const Path& image = files.images.front();
  if (!files.full_mask.empty()) {
    loaded.drawn.assign(own.outputs(), 1);
    add_mask(loaded, read_mask(files.full_mask, own, &loaded.scan, reading_), image, own, reading_);
    loaded.full_labels = std::move(loaded.labels);
    loaded.drawn_in_reference = loaded.drawn;
  }
  loaded.drawn = listed_labels(files, own);
  add_mask(loaded,
           source.records
               ? mask_from(std::move(record_mask), image, own)
               : read_mask(files.mask, expecting_only(loaded.drawn, own), &loaded.scan, reading_),
           image, own, reading_);
  require(own.outputs() == own.first_scored() ||
              std::cmp_greater(std::ranges::count(loaded.drawn, 1), own.first_scored()),
          files.mask.string(),
          ": has none of the labels drawn, so there is nothing to learn from it; draw one, or "
          "remove the case");
  clear_undrawn(loaded, files.mask, own);
  if (files.full_mask.empty()) loaded.drawn_in_reference = loaded.drawn;
  translate(loaded, source, dataset_.labelling);
}

PackedCase pack_case(CaseLoader& loader, const CaseFiles& files, const DataPlan& plan,
                     Doubts& losses) try {
  auto [scan, labels, unnamed, full_labels, drawn, drawn_in_reference] = loader.load(files);
  PackedCase packed = prepare_image(std::move(scan), files.images.front(), plan);
  losses = part_of<PackTask>(plan.network.task).pack_targets(packed, std::move(labels), plan);
  if (!full_labels.values.empty()) packed.original_mask = std::move(full_labels);
  return packed;
} catch (const std::bad_alloc&) {
  fail(files.name, ": ", too_large_for_memory(files));
}

}  // namespace voxtrain
