#include "voxtrain/api/convert.hpp"

#include <numeric>

#include "voxtrain/cases/fit_mask.hpp"
#include "voxtrain/cases/read_images.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/dicom/contours.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain::api {
namespace {

void prepare_output(const Conversion& job, const Doubts& doubts) {
  heed(doubts, job.scrutiny, job.input);
  if (job.output.has_parent_path()) make_folder(job.output.parent_path());
}

Grid convert_scan(const Conversion& job) {
  Scan scan = read_images({.images = {job.input}}, 0, job.reading);
  prepare_output(job, scan.doubts);
  write_nifti(job.output, std::move(scan.channels), NiftiSpace::of(scan.grid));
  return scan.grid;
}

/// Structures that overlap keep all their voxels, each in a volume of its own.
void write_layers(const Conversion& job, const Contours& contours, const ScanPlace& place,
                  const NiftiSpace& space) {
  std::vector<std::size_t> all(contours.structures.size());
  std::iota(all.begin(), all.end(), 0);
  prepare_output(job, contours.doubts(all, place));
  std::vector<Volume<std::uint8_t>> layers;
  for (const Drawn& drawn : contours.structures) {
    note("volume ", layers.size(), " is \"", drawn.name, '"');
    Volume<std::uint8_t>& layer = layers.emplace_back(place.grid.extent);
    contours.fill(layers.size() - 1, place, [&](std::int64_t voxel) { layer.values[voxel] = 1; });
  }
  write_nifti(job.output, std::move(layers), space);
}

Grid convert_mask(const Conversion& job) {
  const Labelling labelling = job.description ? read_labelling(*job.description) : Labelling();
  std::optional<Scan> scan;
  if (job.like) scan = read_placed(*job.like, job.reading);
  Mask mask = read_mask(job.input, labelling, scan ? &*scan : nullptr, job.reading);
  if (scan) fit_mask(mask, *scan, job.like.value_or(""), job.reading);
  const ScanPlace& place = scan ? static_cast<const ScanPlace&>(*scan) : mask;
  // The mask has the affine of its scan as NIfTI: the file's own, or the one that we would write.
  const NiftiSpace space = peek_nifti(job.like ? Path(*job.like) : job.input).channels > 0
                               ? place.space
                               : NiftiSpace::of(place.grid);
  if (const auto file = contours_at(job.input); file && !job.description) {
    const auto contours = read_contours(*file);
    if (mask.had_overlaps) {
      note(
          "its structures overlap, so each gets a volume; --dataset-json chooses some for one "
          "mask");
      write_layers(job, *contours, place, space);
      return place.grid;
    }
    for (const RegionPlan& label : numbered_structures(*contours))
      note("label ", label.painted, " is \"", label.name, '"');
  }
  prepare_output(job, mask.doubts);
  const int highest = std::ranges::max(mask.values.values);
  label_volumes().write(job.output, std::move(mask.values), {{{"", highest}}}, {space, place.grid},
                        "");
  return place.grid;
}

}  // namespace

Grid convert(const Conversion& job) {
  check_replaceable(job.output, job.overwrite);
  const bool is_mask = job.like || job.description || dicom_segmentations().holds(job.input);
  return is_mask ? convert_mask(job) : convert_scan(job);
}

}  // namespace voxtrain::api
