#include <gdcmImageReader.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>

#include <fstream>
#include <utility>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/image/voxel_types.hpp"

namespace voxtrain {
namespace {

/// As 0xGGGGEEEE.
enum class Tag : std::uint32_t {
  image_type = 0x00080008,
  modality = 0x00080060,
  series_uid = 0x0020000e,
  position = 0x00200032,
  orientation = 0x00200037,
  plane_position = 0x00209113,
  plane_orientation = 0x00209116,
  samples_per_pixel = 0x00280002,
  frames = 0x00280008,
  rows = 0x00280010,
  columns = 0x00280011,
  pixel_spacing = 0x00280030,
  bits_allocated = 0x00280100,
  intercept = 0x00281052,
  slope = 0x00281053,
  pixel_measures = 0x00289110,
  value_transformation = 0x00289145,
  shared_groups = 0x52009229,
  per_frame_groups = 0x52009230,
  pixel_data = 0x7fe00010,
};

gdcm::Tag gdcm_tag(Tag tag) { return gdcm::Tag(static_cast<std::uint32_t>(tag)); }

std::string bytes_in(const gdcm::DataSet& tags, Tag tag) {
  if (!tags.FindDataElement(gdcm_tag(tag))) return {};
  const gdcm::ByteValue* value = tags.GetDataElement(gdcm_tag(tag)).GetByteValue();
  if (value == nullptr || value->GetPointer() == nullptr) return {};
  return {value->GetPointer(), value->GetLength()};
}

std::string text_in(const gdcm::DataSet& tags, Tag tag) {
  const std::string bytes = bytes_in(tags, tag);
  return trimmed(bytes.substr(0, bytes.find('\0')));
}

int short_in(const gdcm::DataSet& tags, Tag tag) {
  const std::string bytes = bytes_in(tags, tag);
  return bytes.size() < 2
             ? 0
             : load_value<std::uint16_t>(reinterpret_cast<const std::byte*>(bytes.data()), false);
}

std::vector<gdcm::DataSet> items_in(const gdcm::DataSet& tags, Tag tag) {
  std::vector<gdcm::DataSet> items;
  if (!tags.FindDataElement(gdcm_tag(tag))) return items;
  const auto sequence = tags.GetDataElement(gdcm_tag(tag)).GetValueAsSQ();
  for (std::size_t i = 1; sequence && i <= sequence->GetNumberOfItems(); ++i)
    items.push_back(sequence->GetItem(i).GetNestedDataSet());
  return items;
}

/// A frame's attributes are in its own functional groups, in the shared ones, or at the top.
struct FrameTags {
  [[nodiscard]] std::vector<double> numbers(Tag group, Tag tag) const {
    std::string text = text_in(top, tag);
    for (const gdcm::DataSet* functional : groups) {
      for (const gdcm::DataSet& item : items_in(*functional, group)) {
        if (!text_in(item, tag).empty()) text = text_in(item, tag);
      }
    }
    std::vector<double> values;
    if (text.empty()) return values;
    for (const std::string& part : split(text, '\\')) {
      const std::string number = trimmed(part);
      const auto value = parse_number(number.substr(number.starts_with('+') ? 1 : 0));
      if (!value)
        fail(file.string(),
             ": a tag for its geometry or scaling is not a number; export the series again");
      values.push_back(*value);
    }
    return values;
  }

  const Path& file;
  const gdcm::DataSet& top;
  std::vector<const gdcm::DataSet*> groups;  ///< the later wins
};

/// False if the frame has no place in the patient.
bool place(DicomSlice& slice, const FrameTags& tags) {
  const auto position = tags.numbers(Tag::plane_position, Tag::position);
  const auto cosines = tags.numbers(Tag::plane_orientation, Tag::orientation);
  const auto spacing = tags.numbers(Tag::pixel_measures, Tag::pixel_spacing);
  if (position.size() != 3 || cosines.size() != 6 || spacing.size() != 2) return false;
  slice.position = from_lps({position[0], position[1], position[2]});
  slice.along_row =
      from_lps({spacing[1] * cosines[0], spacing[1] * cosines[1], spacing[1] * cosines[2]});
  slice.down_column =
      from_lps({spacing[0] * cosines[3], spacing[0] * cosines[4], spacing[0] * cosines[5]});
  const auto slope = tags.numbers(Tag::value_transformation, Tag::slope);
  const auto intercept = tags.numbers(Tag::value_transformation, Tag::intercept);
  slice.slope = slope.empty() || slope[0] == 0 ? 1 : slope[0];
  slice.intercept = intercept.empty() ? 0 : intercept[0];
  return true;
}

[[noreturn]] void fail_as_damaged(const Path& file) {
  fail(file.string(), ": is a DICOM file that is truncated or damaged; copy it again");
}

/// GDCM fills in pixels that are missing, and says so only in a warning.
void check_length(const gdcm::Reader& header, std::int64_t frames, const Path& file) {
  const gdcm::DataSet& tags = header.GetFile().GetDataSet();
  const gdcm::TransferSyntax& syntax = header.GetFile().GetHeader().GetDataSetTransferSyntax();
  if (syntax == gdcm::TransferSyntax::DeflatedExplicitVRLittleEndian) return;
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
  } else if (std::cmp_less(rest, frames * short_in(tags, Tag::rows) * short_in(tags, Tag::columns) *
                                     short_in(tags, Tag::bits_allocated) / 8)) {
    fail_as_damaged(file);
  }
}

void silence_gdcm() {
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
}

enum class Signature : std::uint8_t { none, possible, certain };

Signature signature_of(const Path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream)
    fail(file.string(), ": cannot be read (", system_error_text(), "); check its permissions");
  std::string start(132, '\0');
  stream.read(start.data(), std::ssize(start));
  if (start.ends_with("DICM")) return Signature::certain;
  // Old files have no preamble, and start with one of the first tags of group 2 or 8.
  const bool is_tag = (start[0] == 2 || start[0] == 8) && start[1] == 0 && start[2] >= 0 &&
                      start[2] <= 0x20 && start[3] == 0;
  const bool is_typed = std::isupper(static_cast<unsigned char>(start[4])) != 0 &&
                        std::isupper(static_cast<unsigned char>(start[5])) != 0;
  return is_tag && (is_typed || start.compare(5, 3, "\0\0\0", 3) == 0) ? Signature::possible
                                                                       : Signature::none;
}

}  // namespace

DicomFile read_dicom_header(const Path& file) try {
  silence_gdcm();
  const Signature signature = signature_of(file);
  if (signature == Signature::none) return {};
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(gdcm_tag(Tag::pixel_data), {gdcm_tag(Tag::pixel_data)})) {
    if (signature == Signature::certain) fail_as_damaged(file);
    return {};
  }
  const gdcm::DataSet& tags = reader.GetFile().GetDataSet();
  const std::string modality = text_in(tags, Tag::modality);
  const std::string kind = text_in(tags, Tag::image_type);
  DicomSlice slice{.file = file,
                   .series = text_in(tags, Tag::series_uid),
                   .is_localizer = kind.find("LOCALIZER") != std::string::npos,
                   .rows = short_in(tags, Tag::rows),
                   .columns = short_in(tags, Tag::columns)};
  if (slice.rows == 0 || slice.columns == 0) {
    const gdcm::MediaStorage storage = reader.GetFile().GetHeader().GetMediaStorage();
    using Kind = gdcm::MediaStorage;
    if (storage == Kind::CTImageStorage || storage == Kind::MRImageStorage ||
        storage == Kind::PETImageStorage)
      fail_as_damaged(file);
    return {};
  }
  if (modality == "SEG" || modality == "RTDOSE")
    return {.obstacle = concat("a DICOM ", modality, " object")};
  if (kind.find("MOSAIC") != std::string::npos)
    return {{}, "a mosaic of slices", slice.series, true};
  if (short_in(tags, Tag::samples_per_pixel) > 1) return {.obstacle = "in colour"};

  const std::int64_t frames =
      std::clamp<std::int64_t>(parse_integer(text_in(tags, Tag::frames)).value_or(1), 1, 1 << 20);
  const auto shared = items_in(tags, Tag::shared_groups);
  const auto own = items_in(tags, Tag::per_frame_groups);
  if (frames > 1 && std::ssize(own) != frames)
    return {{}, "of several frames that have no positions", slice.series, true};
  DicomFile found;
  for (; slice.frame < frames; ++slice.frame) {
    FrameTags frame{file, tags};
    if (!shared.empty()) frame.groups.push_back(shared.data());
    if (!own.empty()) frame.groups.push_back(&own[slice.frame]);
    if (!place(slice, frame))
      return {{},
              "without a position, an orientation or a pixel spacing",
              kind.starts_with("ORIGINAL") ? slice.series : ""};
    found.slices.push_back(slice);
  }
  check_length(reader, frames, file);
  return found;
} catch (const Error&) {
  throw;
} catch (const std::exception&) {
  fail_as_damaged(file);
}

DicomPixels read_dicom_pixels(const Path& file) try {
  gdcm::ImageReader reader;
  reader.SetFileName(file.c_str());
  if (!reader.Read()) fail_as_damaged(file);
  const gdcm::Image& image = reader.GetImage();
  const VoxelType* type =
      voxel_type_named(lower_case(image.GetPixelFormat().GetScalarTypeAsString()));
  if (type == nullptr)
    fail(file.string(), ": has pixels of ", image.GetPixelFormat().GetBitsAllocated(),
         " bits; convert the series to NIfTI");
  DicomPixels pixels{type->name, Bytes(image.GetBufferLength())};
  require(image.GetBuffer(reinterpret_cast<char*>(pixels.bytes.data())), file.string(),
          ": its pixels cannot be decoded; copy it again, or export the series uncompressed");
  return pixels;
} catch (const Error&) {
  throw;
} catch (const std::exception&) {
  fail_as_damaged(file);
}

}  // namespace voxtrain
