// From what a DICOM file stores to the values that it means.
#include <gdcmImageChangePhotometricInterpretation.h>
#include <gdcmImageReader.h>
#include <gdcmSequenceOfFragments.h>

#include "dicom.hpp"
#include "dicom_tags.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

/// The bits of each value that a JPEG 2000 stream says it has, which some writers make other than
/// BitsStored. Nothing for other files.
std::optional<int> stream_precision(const gdcm::Image& image) {
  const gdcm::SequenceOfFragments* fragments = image.GetDataElement().GetSequenceOfFragments();
  if (fragments == nullptr || fragments->GetNumberOfFragments() == 0) return std::nullopt;
  const gdcm::ByteValue* first = fragments->GetFragment(0).GetByteValue();
  if (first == nullptr) return std::nullopt;
  const std::string_view stream(first->GetPointer(), first->GetLength());
  constexpr std::size_t first_component = 42;  // ISO 15444-1, A.5.1
  const std::size_t start = stream.substr(0, 256).find("\xFF\x4F\xFF\x51");
  if (start == std::string_view::npos || start + first_component >= stream.size())
    return std::nullopt;
  return 1 + static_cast<int>(static_cast<unsigned char>(stream[start + first_component]) & 0x7FU);
}

/// Which bits of a stored word are its value.
struct Bits {
  int stored;
  bool is_signed;
  bool is_inverted;
  /// Compressed words hold nothing but the value, so one that is wider shows `stored` to be wrong.
  /// Then this many count.
  std::optional<int> compressed;
};

template <class Word>
void keep_value_bits(Bytes& bytes, const Bits& bits) {
  constexpr int width = 8 * sizeof(Word);
  const std::span words(reinterpret_cast<Word*>(bytes.data()), bytes.size() / sizeof(Word));
  const auto mask_of = [](int count) {
    return static_cast<Word>(count > 0 && count < width ? (1U << static_cast<unsigned>(count)) - 1
                                                        : ~0U);
  };
  Word mask = mask_of(bits.stored);
  const auto is_wider = [&](Word word) {
    return word > mask && !(bits.is_signed && static_cast<Word>(~word) <= mask / 2);
  };
  if (bits.compressed && std::ranges::any_of(words, is_wider)) mask = mask_of(*bits.compressed);
  const auto sign = static_cast<Word>(bits.is_signed ? mask / 2 + 1 : 0);
  const auto flip = static_cast<Word>(bits.is_inverted ? mask : 0);
  for (Word& word : words) word = static_cast<Word>((((word ^ flip) & mask) ^ sign) - sign);
}

void apply_palette(Pixels& pixels, const gdcm::LookupTable& palette, const Path& file) {
  Bytes colours(3 * pixels.bytes.size());
  require(palette.Decode(reinterpret_cast<char*>(colours.data()), colours.size(),
                         reinterpret_cast<const char*>(pixels.bytes.data()), pixels.bytes.size()),
          file.string(), ": its palette cannot be applied; export the series in grey");
  pixels.bytes = std::move(colours);
  pixels.channels = 3;
  pixels.remarks.emplace(Doubt::converted,
                         "is in palette colour, and is read as its colours, not as their indices");
}

/// To red, green and blue for each pixel in turn. GDCM has undone any subsampling.
void to_rgb(Pixels& pixels, const gdcm::Image& image, const std::string& photometry,
            const Path& file) {
  const bool is_ybr = photometry.starts_with("YBR_FULL");
  require(pixels.channels == 3 && (!is_ybr || pixels.type->bytes == 1) &&
              !photometry.starts_with("YBR_PART"),
          file.string(), ": its colours are in ", abridged(photometry, 16), "; export it in RGB");
  if (image.GetPlanarConfiguration() == 1) {
    const Bytes planes = pixels.bytes;
    const std::size_t width = pixels.type->bytes;
    const std::size_t area = planes.size() / width / 3;
    for (std::size_t i = 0; i < 3 * area; ++i)
      std::copy_n(&planes[i * width], width, &pixels.bytes[(i % area * 3 + i / area) * width]);
  }
  for (std::size_t i = 0; is_ybr && i + 2 < pixels.bytes.size(); i += 3) {
    auto* pixel = reinterpret_cast<std::uint8_t*>(&pixels.bytes[i]);
    const std::array ybr{pixel[0], pixel[1], pixel[2]};
    gdcm::ImageChangePhotometricInterpretation::YBR2RGB(pixel, ybr.data());
  }
}

Pixels decode_integers(const gdcm::ImageReader& reader, const Path& file) {
  const gdcm::Image& image = reader.GetImage();
  const gdcm::DataSet& tags = reader.GetFile().GetDataSet();
  const bool is_signed = short_in(tags, Tag::is_signed) == 1;
  const int width = image.GetPixelFormat().GetBitsAllocated();
  require(width == 8 || width == 16 || width == 32, file.string(), ": has pixels of ", width,
          " bits; convert the series to NIfTI");
  Pixels pixels{voxel_type_named(concat(is_signed ? "int" : "uint", width)),
                std::max(short_in(tags, Tag::samples_per_pixel), 1),
                Bytes(image.GetBufferLength())};
  require(image.GetBuffer(reinterpret_cast<char*>(pixels.bytes.data())), file.string(),
          ": its pixels cannot be decoded; copy it again, or export the series uncompressed");
  const std::string photometry = text_in(tags, Tag::photometry);
  Bits bits{short_in(tags, Tag::bits_stored), is_signed, photometry == "MONOCHROME1"};
  const gdcm::TransferSyntax& syntax = image.GetTransferSyntax();
  if (syntax.IsEncapsulated() && syntax != gdcm::TransferSyntax::RLELossless) {
    bits.compressed = stream_precision(image).value_or(width);
    if (is_signed) bits.stored = std::min(bits.stored, *bits.compressed);
  }
  if (width == 8) keep_value_bits<std::uint8_t>(pixels.bytes, bits);
  if (width == 16) keep_value_bits<std::uint16_t>(pixels.bytes, bits);
  if (width == 32) keep_value_bits<std::uint32_t>(pixels.bytes, bits);
  if (bits.is_inverted)
    pixels.remarks.emplace(Doubt::converted,
                           "is MONOCHROME1, so its stored values are inverted, as ITK does");
  if (pixels.channels > 1) to_rgb(pixels, image, photometry, file);
  if (photometry == "PALETTE COLOR") apply_palette(pixels, image.GetLUT(), file);
  return pixels;
}

/// A stored value in a tag, which is signed if the pixels are.
double stored_value(std::uint16_t word, bool is_signed) {
  return is_signed ? static_cast<std::int16_t>(word) : word;
}

ValueRange modality_table(const gdcm::DataSet& lut, bool is_signed, const Path& file) {
  const auto descriptor = values_in<std::uint16_t>(lut, Tag::lut_descriptor);
  const std::size_t count = descriptor.empty() || descriptor[0] == 0 ? 65536 : descriptor[0];
  const auto words = values_in<std::uint16_t>(lut, Tag::lut_data);
  const auto bytes = values_in<std::uint8_t>(lut, Tag::lut_data);
  require(descriptor.size() == 3 &&
              (words.size() >= count || (descriptor[2] == 8 && bytes.size() >= count)),
          file.string(), ": its modality LUT is shorter than it says; export the series again");
  return {.first = stored_value(descriptor[1], is_signed),
          .table = words.size() >= count ? std::vector<double>(words.data(), words.data() + count)
                                         : std::vector<double>(bytes.data(), bytes.data() + count)};
}

std::vector<ValueRange> real_world_ranges(const std::vector<gdcm::DataSet>& items, bool is_signed) {
  std::vector<ValueRange> ranges;
  for (const gdcm::DataSet& item : items) {
    ValueRange range{.table = values_in<double>(item, Tag::real_world_table)};
    const auto slope = values_in<double>(item, Tag::real_world_slope);
    if (range.table.empty() && (slope.empty() || slope[0] == 0)) continue;
    for (const double value : slope) range.slope = value;
    for (const double value : values_in<double>(item, Tag::real_world_intercept))
      range.intercept = value;
    for (const std::uint16_t word : values_in<std::uint16_t>(item, Tag::real_world_first))
      range.first = stored_value(word, is_signed);
    for (const std::uint16_t word : values_in<std::uint16_t>(item, Tag::real_world_last))
      range.last = stored_value(word, is_signed);
    ranges.push_back(std::move(range));
  }
  return ranges;
}

/// The modality's own transformation, or where that changes nothing, the real-world mapping.
std::vector<ValueRange> ranges_of(const Frames& frames, int frame, Pixels& pixels,
                                  const Path& file) {
  const bool is_signed = pixels.type->name.starts_with("int");
  ValueRange modality;
  if (const auto luts = frames.items(frame, Tag::modality_lut); !luts.empty())
    modality = modality_table(luts.front(), is_signed, file);
  for (const double slope : frames.numbers(frame, Tag::value_transformation, Tag::slope))
    modality.slope = slope == 0 ? 1 : slope;
  for (const double intercept : frames.numbers(frame, Tag::value_transformation, Tag::intercept))
    modality.intercept = intercept;
  auto real = real_world_ranges(frames.items(frame, Tag::real_world_mapping), is_signed);
  if (real.empty()) return {modality};
  if (modality == ValueRange()) return real;
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-3 * std::abs(a); };
  if (!is_near(modality.slope, real[0].slope) || !is_near(modality.intercept, real[0].intercept))
    pixels.remarks.emplace(
        Doubt::odd_values,
        "has a rescale and a real-world value mapping that differ; the rescale is used");
  return {modality};
}

double distance(const ValueRange& range, double stored) {
  return std::max({range.first - stored, stored - range.last, 0.0});
}

}  // namespace

void Pixels::real_values(int frame, int channel, std::span<float> values) const {
  const std::vector<ValueRange>& own = ranges[frame];
  const bool is_a_line = own.size() == 1 && own[0].table.empty();
  type->decode(&bytes[(frame * values.size() * channels + channel) * type->bytes],
               {.slope = is_a_line ? own[0].slope : 1,
                .intercept = is_a_line ? own[0].intercept : 0,
                .stride = static_cast<std::size_t>(channels)},
               values);
  if (is_a_line) return;
  for (float& value : values) {
    if (!std::isfinite(value)) continue;
    const ValueRange& range = *std::ranges::min_element(
        own, {}, [&](const ValueRange& candidate) { return distance(candidate, value); });
    if (range.table.empty()) {
      value = static_cast<float>(value * range.slope + range.intercept);
      continue;
    }
    const auto last = static_cast<double>(range.table.size() - 1);
    value = static_cast<float>(
        range.table[static_cast<std::size_t>(std::clamp(value - range.first, 0.0, last))]);
  }
}

Pixels read_pixels(const Path& file) try {
  gdcm::ImageReader reader;
  reader.SetFileName(file.c_str());
  const bool has_integers = reader.Read();  // the tags are there either way
  const gdcm::DataSet& tags = reader.GetFile().GetDataSet();
  Pixels pixels;
  for (const auto& [tag, type] :
       {std::pair{Tag::float_pixels, "float32"}, {Tag::double_pixels, "float64"}}) {
    if (!bytes_in(tags, tag).empty())
      pixels = {voxel_type_named(type), 1, values_in<std::byte>(tags, tag)};
  }
  if (pixels.type == nullptr) {
    if (!has_integers) fail_as_damaged(file);
    pixels = decode_integers(reader, file);
  }
  const Frames frames(tags, file);
  const std::int64_t area = std::int64_t{short_in(tags, Tag::rows)} * short_in(tags, Tag::columns);
  require(pixels.bytes.size() >= frames.count() * area * pixels.channels * pixels.type->bytes,
          file.string(), ": has fewer pixels than its tags say; copy it again");
  for (int frame = 0; frame < frames.count(); ++frame)
    pixels.ranges.push_back(pixels.channels > 1 ? std::vector<ValueRange>(1)
                                                : ranges_of(frames, frame, pixels, file));
  return pixels;
} catch (const Error&) {
  throw;
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception&) {
  fail_as_damaged(file);
}

}  // namespace voxtrain::dicom
