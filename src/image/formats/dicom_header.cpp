#include <gdcmReader.h>

#include <fstream>
#include <utility>

#include "dicom.hpp"
#include "dicom_tags.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

/// False if the slice has no place in the patient.
bool place(Slice& slice, const std::vector<double>& position, const std::vector<double>& cosines,
           const std::vector<double>& spacing) {
  if (position.size() != 3 || cosines.size() != 6 || spacing.size() != 2) return false;
  slice.position = from_lps({position[0], position[1], position[2]});
  slice.along_row = spacing[1] * from_lps({cosines[0], cosines[1], cosines[2]});
  slice.down_column = spacing[0] * from_lps({cosines[3], cosines[4], cosines[5]});
  return true;
}

/// SPECT places only its first frame, and gives a signed step to the next.
bool place_tomogram(Slice& slice, const Frames& frames) {
  const std::vector<double> step = frames.numbers(0, Tag::pixel_measures, Tag::slice_spacing);
  if (step.size() != 1 || !place(slice, frames.numbers(0, Tag::detectors, Tag::position),
                                 frames.numbers(0, Tag::detectors, Tag::orientation),
                                 frames.numbers(0, Tag::pixel_measures, Tag::pixel_spacing)))
    return false;
  slice.position = slice.position + step[0] * slice.frame * slice.normal();
  return true;
}

/// GDCM fills in pixels that are missing, and says so only in a warning.
void check_length(const gdcm::Reader& header, std::int64_t frames, const Path& file) {
  const gdcm::DataSet& tags = header.GetFile().GetDataSet();
  const gdcm::TransferSyntax& syntax = header.GetFile().GetHeader().GetDataSetTransferSyntax();
  if (syntax == gdcm::TransferSyntax::DeflatedExplicitVRLittleEndian) return;
  const std::int64_t bytes = frames * short_in(tags, Tag::rows) * short_in(tags, Tag::columns) *
                             short_in(tags, Tag::bits_allocated) / 8;
  if (std::ssize(bytes_in(tags, Tag::float_pixels)) >= std::max<std::int64_t>(bytes, 1) ||
      std::ssize(bytes_in(tags, Tag::double_pixels)) >= std::max<std::int64_t>(bytes, 1))
    return;
  const std::uint64_t size = std::filesystem::file_size(file);
  const std::uint64_t rest =
      size - std::min<std::uint64_t>(size, header.GetStreamCurrentPosition());
  if (syntax.IsEncapsulated()) {
    std::string end(std::min<std::uint64_t>(rest, 65536), '\0');
    std::ifstream(file, std::ios::binary)
        .seekg(-std::ssize(end), std::ios::end)
        .read(end.data(), std::ssize(end));
    constexpr std::string_view end_of_fragments("\xFE\xFF\xDD\xE0\0\0\0\0", 8);
    if (end.find(end_of_fragments) == std::string::npos) fail_as_damaged(file);
  } else if (std::cmp_less(rest, bytes)) {
    fail_as_damaged(file);
  }
}

/// The three numbers of an entry in Siemens's own header, if it has them.
std::optional<Point> siemens_vector(const gdcm::DataSet& tags, std::string_view name, int count) {
  const std::span<const std::byte> bytes = bytes_in(tags, Tag::siemens_image_header);
  const std::string_view header(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  constexpr std::size_t entry_bytes = 84;
  constexpr std::size_t item_bytes = 16;
  std::size_t at = header.find(name);
  if (at == std::string_view::npos) return std::nullopt;
  at += entry_bytes;
  Point vector{};
  for (int i = 0; i < count; ++i) {
    if (at + item_bytes > header.size()) return std::nullopt;
    const std::size_t length = load_value<std::uint32_t>(&bytes[at + 4], false);
    const std::string_view text = header.substr(at + item_bytes, length);
    const auto value = parse_number(trimmed(text.substr(0, text.find('\0'))));
    if (!value) return std::nullopt;
    vector[i] = *value;
    at += item_bytes + round_up(length, 4);
  }
  return vector;
}

/// Siemens lays a volume's slices out as the tiles of one image, and places that by their common
/// centre. Empty if its own tags for that are gone.
std::vector<Slice> tiles_of(Slice slice, const gdcm::DataSet& tags) {
  double count = short_in(tags, Tag::siemens_mosaic_tiles);
  if (const auto told = siemens_vector(tags, "NumberOfImagesInMosaic", 1)) count = told->front();
  const auto direction = siemens_vector(tags, "SliceNormalVector", 3);
  auto gap = number_in(tags, Tag::slice_spacing, slice.file);
  if (!gap) gap = number_in(tags, Tag::slice_thickness, slice.file);
  if (!(count >= 1 && count <= 4096) || !direction || !gap) return {};
  const auto across = static_cast<int>(std::ceil(std::sqrt(count)));
  if (slice.rows % across != 0 || slice.columns % across != 0) return {};
  const double spare = (1 - 1.0 / across) / 2;
  slice.position = slice.position + spare * slice.columns * slice.along_row +
                   spare * slice.rows * slice.down_column;
  slice.tiles_across = across;
  slice.rows /= across;
  slice.columns /= across;
  const Point step =
      std::copysign(*gap, dot(from_lps(*direction), slice.normal())) * slice.normal();
  std::vector<Slice> tiles;
  for (; slice.tile < count; ++slice.tile, slice.position = slice.position + step)
    tiles.push_back(slice);
  return tiles;
}

/// See `repeat_keys`. A tag that is no number only fails to tell slices apart.
decltype(Slice::order) order_of(const gdcm::DataSet& tags, const Frames& frames, int frame) {
  const auto text = [&](Tag tag) { return parse_number(text_in(tags, tag)).value_or(0); };
  const auto binary = [&]<class Value>(Value, Tag group, Tag tag) {
    const std::vector<gdcm::DataSet> items = frames.items(frame, group);
    const std::vector<Value> values = values_in<Value>(items.empty() ? tags : items.front(), tag);
    return values.empty() || !std::isfinite(values.front()) ? 0.0 : values.front();
  };
  const std::string type = '\\' + text_in(tags, Tag::image_type) + '\\';
  constexpr std::array parts{"\\P\\", "\\R\\", "\\I\\"};  // after the magnitude
  const auto part = std::ranges::find_if(
      parts, [&](const char* mark) { return type.find(mark) != std::string::npos; });
  const double b_value = binary(0.0, Tag::diffusion, Tag::b_value);
  return {std::max(text(Tag::temporal_position),
                   binary(std::uint32_t{}, Tag::frame_content, Tag::temporal_index)),
          text(Tag::trigger_time),
          std::max(text(Tag::echo_time), binary(0.0, Tag::echo, Tag::effective_echo_time)),
          text(Tag::inversion_time),
          b_value > 0 ? b_value : text(Tag::siemens_b_value),
          static_cast<double>((part - parts.begin() + 1) % 4),
          text(Tag::acquisition_number),
          1e6 * text(Tag::acquisition_date) + text(Tag::acquisition_time),
          text(Tag::instance_number),
          1.0 * frame};
}

std::string units_of(const gdcm::DataSet& tags) {
  const std::string modality = text_in(tags, Tag::modality);
  const std::string told = text_in(tags, modality == "PT" ? Tag::units : Tag::rescale_type);
  if (told == "BQML") return "Bq/ml";
  if (told == "GML") return "g/ml";
  if (told.empty() && modality == "CT") return "HU";
  return told == "US" ? "" : abridged(told, 16);  // which stands for "unspecified"
}

enum class Signature : std::uint8_t { none, blank, possible, certain };

Signature signature_of(const Path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream)
    fail(file.string(), ": cannot be read (", system_error_text(), "); check its permissions");
  std::string start(132, '\0');
  stream.read(start.data(), std::ssize(start));
  if (start.ends_with("DICM")) return Signature::certain;
  if (start.find_first_not_of('\0') >= 128) return Signature::blank;
  // Old files have no preamble, and start with one of the first tags of group 2 or 8.
  const bool is_tag = (start[0] == 2 || start[0] == 8) && start[1] == 0 && start[2] >= 0 &&
                      start[2] <= 0x20 && start[3] == 0;
  const bool is_typed = std::isupper(static_cast<unsigned char>(start[4])) != 0 &&
                        std::isupper(static_cast<unsigned char>(start[5])) != 0;
  return is_tag && (is_typed || start.compare(5, 3, "\0\0\0", 3) == 0) ? Signature::possible
                                                                       : Signature::none;
}

}  // namespace

bool place_frame(Slice& slice, const Frames& frames) {
  return place(slice, frames.numbers(slice.frame, Tag::plane_position, Tag::position),
               frames.numbers(slice.frame, Tag::plane_orientation, Tag::orientation),
               frames.numbers(slice.frame, Tag::pixel_measures, Tag::pixel_spacing));
}

Header read_header(const Path& file) try {
  silence_gdcm();
  const Signature signature = signature_of(file);
  if (signature == Signature::none) return {};
  if (signature == Signature::blank) return {Header::Kind::remnant};
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(gdcm_tag(Tag::pixel_data), {gdcm_tag(Tag::pixel_data)})) {
    if (signature == Signature::certain) fail_as_damaged(file);
    return {Header::Kind::remnant};
  }
  const gdcm::DataSet& tags = reader.GetFile().GetDataSet();
  const std::string modality = text_in(tags, Tag::modality);
  const std::string type = text_in(tags, Tag::image_type);
  Header header{.series = text_in(tags, Tag::series_uid),
                .instance = text_in(tags, Tag::instance_uid),
                .is_original = type.starts_with("ORIGINAL")};
  const auto without_slices = [&](Header::Kind kind, const std::string& obstacle) {
    header.kind = kind;
    header.obstacle = obstacle;
    header.slices.clear();
    return header;
  };
  Slice slice{.file = file,
              .sop_class = text_in(tags, Tag::sop_class),
              .instance = header.instance,
              .series = header.series,
              .series_number = text_in(tags, Tag::series_number),
              .description = text_in(tags, Tag::series_description),
              .modality = abridged(modality, 16),
              .units = units_of(tags),
              .frame_of_reference = text_in(tags, Tag::frame_of_reference),
              .is_localizer = type.find("LOCALIZER") != std::string::npos,
              .rows = short_in(tags, Tag::rows),
              .columns = short_in(tags, Tag::columns)};
  if (modality == "SEG" || modality == "RTSTRUCT")
    return without_slices(Header::Kind::contours, "");
  if (slice.rows == 0 || slice.columns == 0) {
    const gdcm::MediaStorage storage = reader.GetFile().GetHeader().GetMediaStorage();
    using Storage = gdcm::MediaStorage;
    if (storage == Storage::CTImageStorage || storage == Storage::MRImageStorage ||
        storage == Storage::PETImageStorage)
      fail_as_damaged(file);
    return {Header::Kind::other};
  }
  if (modality == "RTDOSE")
    return without_slices(Header::Kind::other, concat("a DICOM ", modality, " object"));
  const bool is_coloured = short_in(tags, Tag::samples_per_pixel) > 1;
  const auto is_one_of = [&](std::initializer_list<const char*> names) {
    return std::ranges::count(names, modality) > 0;
  };
  if (!is_one_of({"CT", "MR", "PT", "NM"}) &&
      parse_integer(text_in(tags, Tag::frames)).value_or(1) <= 1) {
    header.is_picture =
        is_coloured || is_one_of({"CR", "DX", "MG"}) || !place_frame(slice, Frames(tags, file));
  }
  if (is_coloured) return without_slices(Header::Kind::other, "in colour");
  if (header.is_picture)
    return without_slices(Header::Kind::unplaced,
                          "without a position, an orientation or a pixel spacing");

  const Frames frames(tags, file);
  const bool is_tomogram = frames.count() > 1 && !frames.have_own_groups();
  for (; slice.frame < frames.count(); ++slice.frame) {
    if (is_tomogram &&
        (type.find("RECON TOMO") == std::string::npos || !place_tomogram(slice, frames)))
      return without_slices(Header::Kind::volume, "of several frames that have no positions");
    if (!is_tomogram && !place_frame(slice, frames))
      return without_slices(Header::Kind::unplaced,
                            "without a position, an orientation or a pixel spacing");
    slice.frames = frames.count();
    slice.order = order_of(tags, frames, slice.frame);
    header.slices.push_back(slice);
  }
  if (type.find("MOSAIC") != std::string::npos) {
    header.slices = tiles_of(header.slices.front(), tags);
    if (header.slices.empty())
      return without_slices(Header::Kind::volume, "a mosaic without Siemens's tags for its slices");
  }
  check_length(reader, frames.count(), file);
  header.kind = Header::Kind::slices;
  return header;
} catch (const Error&) {
  throw;
} catch (const std::exception&) {
  fail_as_damaged(file);
}

}  // namespace voxtrain::dicom
