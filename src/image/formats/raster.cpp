#include "voxtrain/image/raster.hpp"

#include <libexif/exif-data.h>

#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

/// Transparency may show a mask's background, but must not be all that does.
void check_alpha_of_mask(const Raster& raster) {
  const auto& alpha = raster.samples.back().values;
  const auto [clearest, most_opaque] = std::ranges::minmax(alpha);
  if (clearest == most_opaque) return;
  const auto& values = raster.samples.front().values;
  const bool agrees = std::ranges::equal(
      alpha, values, [](float opacity, float value) { return opacity > 0 || value == 0; });
  require(agrees && std::ranges::max(values) > 0, raster.file.string(),
          ": is a mask that is drawn in its transparency; save it in grey, with a value for each "
          "label");
}

void apply_palette(Raster& raster) {
  raster.samples.resize(3, Volume(raster.samples.front()));
  for (std::size_t colour = 0; colour < 3; ++colour) {
    for (float& value : raster.samples[colour].values)
      value = raster.palette[static_cast<std::size_t>(value)][colour];
  }
}

Volume<float> turned(Volume<float> stored, int orientation) {
  const bool flips_rows = std::ranges::count(std::array{3, 4, 6, 7}, orientation) > 0;
  const bool flips_columns = std::ranges::count(std::array{2, 3, 7, 8}, orientation) > 0;
  const Reorientation upright{{0, 1, 2}, {false, flips_rows, flips_columns}};
  const Reorientation on_its_side{{0, 2, 1}, {false, flips_columns, flips_rows}};
  return (orientation > 4 ? on_its_side : upright).apply(std::move(stored));
}

/// JPEG leaves the colours of a grey picture a little apart.
bool is_grey(const std::vector<Volume<float>>& samples, float slack) {
  const auto is_like_red = [&](const Volume<float>& other) {
    return std::ranges::equal(samples[0].values, other.values,
                              [&](float a, float b) { return std::abs(a - b) <= slack; });
  };
  return samples.size() == 3 && is_like_red(samples[1]) && is_like_red(samples[2]);
}

}  // namespace

Raster::Raster(const Path& source, std::int64_t rows, std::int64_t columns, int count,
               const VoxelType& its_type)
    : file(source), type(&its_type) {
  const Extent extent = shape_from({columns, rows, 1, count}, source.string()).extent;
  // With the copies that turning or preparing it takes.
  const auto bytes_a_pixel = static_cast<double>(count * (3 * sizeof(float) + type->bytes));
  check_memory(static_cast<double>(voxels(extent)) * bytes_a_pixel, source.string(), "reading it");
  for (int sample = 0; sample < count; ++sample) samples.emplace_back(extent);
}

void Raster::decode(std::span<const std::byte> bytes, bool swapped) {
  for (std::size_t i = 0; i < samples.size(); ++i)
    type->decode(&bytes[i * type->bytes], {.swapped = swapped, .stride = samples.size()},
                 samples[i].values);
}

void Raster::read_exif(std::string_view block) {
  const std::string marked = concat("Exif", '\0', '\0', block);
  ExifData* parsed = exif_data_new_from_data(reinterpret_cast<const unsigned char*>(marked.data()),
                                             static_cast<unsigned>(marked.size()));
  if (parsed == nullptr) throw std::bad_alloc();
  const Handle<ExifData*, exif_data_unref> exif(parsed);
  const ExifEntry* entry = exif_content_get_entry(parsed->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry != nullptr && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
    orientation = exif_get_short(entry->data, exif_data_get_byte_order(parsed));
}

void Raster::mix_inks(float full) {
  const auto& black = samples[3].values;
  for (Volume<float>& ink : std::span(samples).first(3))
    std::ranges::transform(ink.values, black, ink.values.begin(), [&](float own, float key) {
      return std::round((full - own) * (full - key) / full);
    });
  samples.erase(samples.begin() + 3);
}

void Raster::develop(bool as_mask) {
  if (ends_in_alpha) {
    if (as_mask) check_alpha_of_mask(*this);
    samples.pop_back();
  }
  if (orientation > 1 && orientation <= 8) {
    for (Volume<float>& sample : samples) sample = turned(std::move(sample), orientation);
    doubts.push_back(doubt_about(file, Doubt::converted, "is turned as its orientation tag (",
                                 orientation, ") says, and as viewers show it"));
  }
  if (palette.empty()) return;
  // Pillow shows an index beyond the palette as black.
  const auto highest = static_cast<std::size_t>(std::ranges::max(samples.front().values));
  palette.resize(std::max(palette.size(), highest + 1));
  if (!as_mask) apply_palette(*this);
}

Scan picture_from(Raster raster, const ScanOptions& options) {
  raster.develop(options.as_mask);
  std::vector<Volume<float>>& samples = raster.samples;
  if (is_grey(samples, options.as_mask && raster.is_lossy ? 32 : 0)) samples.resize(1);
  require(!options.as_mask || samples.size() == 1, raster.file.string(),
          ": is a mask in colours, which do not say what label each is; save it in grey or with a "
          "palette");

  const auto [z, y, x] = options.pixel_spacing;
  Scan scan(NiftiSpace::of(
                {.extent = samples.front().extent, .steps = {{{0, 0, z}, {0, y, 0}, {x, 0, 0}}}}),
            raster.type->name, raster.file.string());
  if (options.as_mask && !raster.palette.empty()) scan.colours = read_palette_as_labels(raster);
  scan.is_picture = true;
  scan.is_lossy = raster.is_lossy;
  scan.description = std::move(raster.description);
  scan.doubts = std::move(raster.doubts);
  scan.channels = std::move(samples);
  return scan;
}

}  // namespace voxtrain
