// A TIFF file's pages as a picture, or as a volume.
#include "tiff_file.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

/// Its pages are its channels.
Scan read_flat_tiff(TiffFile& tiff, const Path& file, const ScanOptions& options) {
  Raster raster = tiff.read(0, options.as_mask);
  for (std::int64_t page = 1; page < tiff.pages(); ++page) {
    Raster next = tiff.read(page, options.as_mask);
    require(next.samples.size() == 1 && std::cmp_equal(raster.samples.size(), page), file.string(),
            ": has colours within its channels; save each channel as a file of its own");
    raster.samples.push_back(std::move(next.samples.front()));
    raster.palette.clear();
  }
  if (tiff.pages() > 1 && !options.has_slices.has_value())
    raster.doubts.push_back(doubt_about(
        file, Doubt::converted,
        "its pages are channels, as it says; if they are slices, give --source-axes zyx"));
  append(raster.doubts, tiff.doubts);
  return picture_from(std::move(raster), options);
}

Scan read_tiff_stack(TiffFile& tiff, const PageOrder& order, const Path& file, bool as_mask) {
  const auto developed = [&](std::int64_t page) {
    Raster raster = tiff.read(page, as_mask);
    raster.develop(as_mask);
    return raster;
  };
  const Raster first = developed(0);
  const Extent& area = first.samples.front().extent;
  const std::int64_t slices = tiff.pages() / order.channels;
  const auto [extent, channels] = shape_from(
      {area[2], area[1], slices, order.channels * std::ssize(first.samples)}, file.string());
  check_memory(static_cast<double>(voxels(extent) * (channels + 1) * sizeof(float)), file.string(),
               "reading it");

  std::vector<Volume<float>> volumes;
  while (std::ssize(volumes) < channels) volumes.push_back(Volume<float>::unfilled(extent));
  for (std::int64_t page = 0; page < tiff.pages(); ++page) {
    const Raster raster = developed(page);
    require(raster.samples.size() == first.samples.size() && raster.samples[0].extent == area,
            file.string(), ": its page ", page + 1,
            " has other colours or another orientation than the first; save them all alike");
    const std::int64_t channel = order.channels_alternate ? page % order.channels : page / slices;
    const std::int64_t z = order.channels_alternate ? page / order.channels : page % slices;
    for (std::size_t i = channel * raster.samples.size(); const auto& sample : raster.samples)
      std::ranges::copy(sample.values, &volumes[i++].values[z * voxels(area)]);
  }
  // As ITK places it.
  Scan scan(NiftiSpace::of({.extent = extent, .steps = {{{0, 0, 1}, {0, -1, 0}, {-1, 0, 0}}}}),
            first.type->name, file.string());
  for (Volume<float>& volume : volumes) scan.add(std::move(volume));
  scan.is_lossy = first.is_lossy;
  scan.doubts = first.doubts;
  append(scan.doubts, tiff.doubts);
  return scan;
}

}  // namespace

Scan read_tiff(const Path& file, const ScanOptions& options) {
  TiffFile tiff(file);
  const PageOrder order = tiff.pages() > 1 ? page_order(tiff.description, tiff.pages(), file,
                                                        options.as_mask ? true : options.has_slices)
                                           : PageOrder();
  return order.channels == tiff.pages() ? read_flat_tiff(tiff, file, options)
                                        : read_tiff_stack(tiff, order, file, options.as_mask);
}

}  // namespace voxtrain
