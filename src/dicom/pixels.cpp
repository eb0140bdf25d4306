// A DICOM file's pixels, whatever their compression and colours.
#include <gdcmImageChangePhotometricInterpretation.h>
#include <gdcmImageReader.h>
#include <gdcmSequenceOfFragments.h>

#include "dicom.hpp"
#include "tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain::dicom {
namespace {

/// GDCM throws for a palette that does not start at 0, so it is told that the indices are greys,
/// unless it has the palette's segments to expand.
class PixelReader : public gdcm::ImageReader {
 protected:
  bool ReadImage(const gdcm::MediaStorage& storage) override {
    gdcm::DataSet& tags = GetFile().GetDataSet();
    if (text_in(tags, Tag::photometry) != "PALETTE COLOR" || bytes_in(tags, Tag::red_table).empty())
      return ImageReader::ReadImage(storage);
    const gdcm::DataElement palette = tags.GetDataElement(gdcm_tag(Tag::photometry));
    const std::string name = "MONOCHROME2 ";
    gdcm::DataElement grey(palette.GetTag(), 0, palette.GetVR());
    grey.SetByteValue(name.data(), name.size());
    tags.Replace(grey);
    const bool is_read = ImageReader::ReadImage(storage);
    tags.Replace(palette);
    return is_read;
  }
};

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

/// One colour of a palette, in words of `width` bytes. Empty if it is kept in segments.
std::vector<std::uint16_t> palette_table(const gdcm::DataSet& tags, Tag descriptor, Tag data,
                                         std::size_t width) {
  const auto told = values_in<std::uint16_t>(tags, descriptor);
  const std::size_t count = told.empty() || told[0] == 0 ? 65536 : told[0];
  const auto bytes = values_in<std::uint8_t>(tags, data);
  if (told.size() != 3 || bytes.size() < count) return {};
  if (bytes.size() < 2 * count) return {bytes.data(), bytes.data() + count};
  auto words = values_in<std::uint16_t>(tags, data);
  words.resize(count);
  // Writers put 8 bits into either half of a word.
  if (width == 1 && std::ranges::max(words) > 255) {
    for (std::uint16_t& word : words) word /= 256;
  }
  return words;
}

/// The colours are as wide as the indices.
void look_up_colours(Pixels& pixels, const gdcm::ImageReader& reader, const Path& file) {
  const gdcm::DataSet& tags = reader.GetFile().GetDataSet();
  const std::size_t width = pixels.type->bytes;
  require(pixels.channels == 1 && width <= 2, file.string(),
          ": its palette does not fit its pixels; export it in RGB");
  const std::array tables{palette_table(tags, Tag::red_descriptor, Tag::red_table, width),
                          palette_table(tags, Tag::green_descriptor, Tag::green_table, width),
                          palette_table(tags, Tag::blue_descriptor, Tag::blue_table, width)};
  Bytes colours(3 * pixels.bytes.size());
  if (std::ranges::any_of(tables, &std::vector<std::uint16_t>::empty)) {
    require(bytes_in(tags, Tag::red_table).empty() &&
                reader.GetImage().GetLUT().Decode(
                    reinterpret_cast<char*>(colours.data()), colours.size(),
                    reinterpret_cast<const char*>(pixels.bytes.data()), pixels.bytes.size()),
            file.string(), ": its palette cannot be applied; export it in RGB");
  } else {
    const unsigned sign = pixels.type->name.starts_with("int") ? 1U << (8 * width - 1) : 0;
    const std::uint16_t word = values_in<std::uint16_t>(tags, Tag::red_descriptor)[1];
    const int first = sign != 0 ? static_cast<std::int16_t>(word) : word;
    for (std::size_t i = 0; i < pixels.bytes.size() / width; ++i) {
      std::uint16_t stored = 0;
      std::memcpy(&stored, &pixels.bytes[i * width], width);
      const std::ptrdiff_t index = static_cast<int>((stored ^ sign) - sign) - first;
      for (std::size_t colour = 0; colour < 3; ++colour) {
        const auto& table = tables[colour];
        std::memcpy(&colours[(3 * i + colour) * width],
                    &table[std::clamp<std::ptrdiff_t>(index, 0, std::ssize(table) - 1)], width);
      }
    }
  }
  pixels.type = voxel_type_named(width == 1 ? "uint8" : "uint16");
  pixels.bytes = std::move(colours);
  pixels.channels = 3;
  pixels.remarks.emplace(Doubt::converted,
                         "is in palette colour, and is read as its colours, not as their indices");
}

/// From a plane for each colour in each frame.
void interleave_planes(Pixels& pixels, std::size_t area) {
  const std::size_t width = pixels.type->bytes;
  const std::size_t frame = 3 * area * width;
  for (std::size_t start = 0; start + frame <= pixels.bytes.size(); start += frame) {
    const std::vector<std::byte> planes(&pixels.bytes[start], &pixels.bytes[start] + frame);
    for (std::size_t i = 0; i < 3 * area; ++i)
      std::copy_n(&planes[i * width], width,
                  &pixels.bytes[start + (i % area * 3 + i / area) * width]);
  }
}

/// GDCM mixes up the bytes of colours that are wider than one.
bool decode_rle(const gdcm::Image& image, std::size_t area, Pixels& pixels) {
  const gdcm::SequenceOfFragments* frames = image.GetDataElement().GetSequenceOfFragments();
  const std::size_t size = area * pixels.channels * pixels.type->bytes;
  if (frames == nullptr || frames->GetNumberOfFragments() * size < pixels.bytes.size())
    return false;
  for (std::size_t i = 0; i < pixels.bytes.size() / size; ++i) {
    const gdcm::ByteValue* packed = frames->GetFragment(i).GetByteValue();
    if (packed == nullptr ||
        !unpack_rle(std::as_bytes(std::span(packed->GetPointer(), packed->GetLength())),
                    pixels.channels, static_cast<int>(pixels.type->bytes),
                    std::span(pixels.bytes).subspan(i * size, size)))
      return false;
  }
  return true;
}

/// GDCM has undone any subsampling.
void to_rgb(Pixels& pixels, const std::string& photometry, const Path& file) {
  const bool is_ybr = photometry.starts_with("YBR_FULL");
  require(pixels.channels == 3 && (!is_ybr || pixels.type->bytes == 1) &&
              !photometry.starts_with("YBR_PART"),
          file.string(), ": its colours are in ", abridged(photometry, 16), "; export it in RGB");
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
                std::max(short_in(tags, Tag::samples_per_pixel), 1)};
  const std::size_t area =
      static_cast<std::size_t>(short_in(tags, Tag::rows)) * short_in(tags, Tag::columns);
  if (area == 0) fail_as_damaged(file);
  check_memory(static_cast<double>(image.GetBufferLength()), file.string(), "reading it");
  pixels.bytes.resize(image.GetBufferLength());
  const gdcm::TransferSyntax& syntax = image.GetTransferSyntax();
  const bool is_rle = syntax == gdcm::TransferSyntax::RLELossless;
  if (!(is_rle ? decode_rle(image, area, pixels)
               : image.GetBuffer(reinterpret_cast<char*>(pixels.bytes.data())))) {
    check_compression(file);
    fail(file.string(),
         ": its pixels cannot be decoded; copy it again, or export the series uncompressed");
  }
  const std::string photometry = text_in(tags, Tag::photometry);
  Bits bits{short_in(tags, Tag::bits_stored), is_signed, photometry == "MONOCHROME1"};
  if (syntax.IsEncapsulated() && !is_rle) {
    bits.compressed = stream_precision(image).value_or(width);
    if (is_signed) bits.stored = std::min(bits.stored, *bits.compressed);
  }
  if (width == 8) keep_value_bits<std::uint8_t>(pixels.bytes, bits);
  if (width == 16) keep_value_bits<std::uint16_t>(pixels.bytes, bits);
  if (width == 32) keep_value_bits<std::uint32_t>(pixels.bytes, bits);
  if (bits.is_inverted)
    pixels.remarks.emplace(Doubt::converted,
                           "is MONOCHROME1, so its stored values are inverted, as ITK does");
  if (pixels.channels == 3 && !is_rle && image.GetPlanarConfiguration() == 1)
    interleave_planes(pixels, area);
  if (pixels.channels > 1) to_rgb(pixels, photometry, file);
  if (photometry == "PALETTE COLOR") look_up_colours(pixels, reader, file);
  return pixels;
}

double distance(const ValueRange& range, double stored) {
  return std::max({range.first - stored, stored - range.last, 0.0});
}

}  // namespace

void Pixels::real_values(int frame, int channel, std::span<float> values) const {
  const std::vector<ValueRange>& own = scales[frame].ranges;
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

Pixels read_pixels(const Path& file, bool for_suv) try {
  PixelReader reader;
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
    pixels.scales.push_back(pixels.channels > 1
                                ? ValueScale()
                                : scale_of(frames, frame, for_suv, file, pixels.remarks));
  return pixels;
} catch (const Error&) {
  throw;
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception&) {
  fail_as_damaged(file);
}

}  // namespace voxtrain::dicom
