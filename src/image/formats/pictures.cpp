#include "voxtrain/image/pictures.hpp"

#include <algorithm>

#include "dicom.hpp"
#include "raster.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

bool has_a_pictures_ending(const Path& file) {
  return std::ranges::count(std::array{".png", ".jpg", ".jpeg", ".bmp"},
                            lower_case(file.extension().string())) > 0;
}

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

/// A palette of colours only shows a mask's labels. One of greys was made to save room and holds
/// them; but if it is black and white, those are 0 and 1.
void fit_palette_to_mask(decltype(Raster::palette)& palette) {
  using Colour = std::array<std::uint8_t, 3>;
  constexpr Colour white{255, 255, 255};
  if (std::ranges::any_of(palette, [](const Colour& c) { return c[0] != c[1] || c[0] != c[2]; }))
    return palette.clear();
  if (std::ranges::any_of(palette, [&](const Colour& c) { return c != white && c != Colour(); }))
    return;
  if (palette.empty() || palette.front() != white) return palette.clear();
  std::ranges::replace(palette, white, Colour{1, 1, 1});
}

void apply_palette(Raster& raster) {
  const Volume<float> indices = raster.samples.front();
  require(std::ranges::max(indices.values) < static_cast<float>(raster.palette.size()),
          raster.file.string(), ": has pixels that its palette lacks; save it again");
  raster.samples.resize(3, indices);
  for (std::size_t colour = 0; colour < 3; ++colour) {
    for (float& value : raster.samples[colour].values)
      value = raster.palette[static_cast<std::size_t>(value)][colour];
  }
}

/// Downloads are often named for another format than they are in.
Scan read_by_signature(const Path& file, const ScanOptions& options) {
  constexpr std::size_t most_bytes = std::size_t{4} << 30U;
  const std::string bytes = read_text(file, most_bytes);
  if (bytes.starts_with("\x89PNG")) return read_png(bytes, file, options);
  if (bytes.starts_with("\xFF\xD8")) return read_jpeg(bytes, file, options);
  require(bytes.starts_with("BM"), file.string(),
          bytes.empty() ? ": is empty" : ": is not PNG, JPEG or BMP",
          "; copy it again, or save it as PNG");
  return read_bmp(bytes, file, options);
}

}  // namespace

Raster::Raster(const Path& source, std::int64_t rows, std::int64_t columns, int count,
               const VoxelType& its_type)
    : file(source), type(&its_type) {
  const Extent extent = shape_from({columns, rows, 1, count}, source.string()).extent;
  check_memory(static_cast<double>(voxels(extent) * count * (sizeof(float) + type->bytes)),
               source.string(), "reading it");
  samples.resize(count, Volume<float>(extent));
}

void Raster::decode(std::span<const std::byte> bytes, bool swapped) {
  for (std::size_t i = 0; i < samples.size(); ++i)
    type->decode(&bytes[i * type->bytes], {.swapped = swapped, .stride = samples.size()},
                 samples[i].values);
}

Scan picture_from(Raster raster, const ScanOptions& options) {
  std::vector<Volume<float>>& samples = raster.samples;
  if (options.as_mask) fit_palette_to_mask(raster.palette);
  if (!raster.palette.empty()) apply_palette(raster);
  if (raster.ends_in_alpha) {
    if (options.as_mask) check_alpha_of_mask(raster);
    samples.pop_back();
  }
  if (samples.size() == 3 && samples[0].values == samples[1].values &&
      samples[0].values == samples[2].values)
    samples.resize(1);
  require(!options.as_mask || samples.size() == 1, raster.file.string(),
          ": is a mask in colours, which do not say what label each is; save it in grey or with a "
          "palette");

  const auto [z, y, x] = options.pixel_spacing;
  Scan scan(NiftiSpace::of(
                {.extent = samples.front().extent, .steps = {{{0, 0, z}, {0, y, 0}, {x, 0, 0}}}}),
            raster.type->name, raster.file.string());
  scan.is_picture = true;
  scan.description = std::move(raster.description);
  scan.channels = std::move(samples);
  return scan;
}

std::optional<std::string> picture_stem(const Path& file) {
  if (has_a_pictures_ending(file)) return file.stem().string();
  if (!dicom::is_picture(file)) return std::nullopt;
  const std::string ending = lower_case(file.extension().string());
  return (ending == ".dcm" || ending == ".dicom" ? file.stem() : file.filename()).string();
}

VolumeFormat picture_format() {
  return {{}, read_by_signature, [](const Path& path) {
            return has_a_pictures_ending(path) && !std::filesystem::is_directory(path);
          }};
}

}  // namespace voxtrain
