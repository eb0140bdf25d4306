#include <gdcmReader.h>
#include <gdcmTrace.h>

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

bool place_frame(Slice& slice, const Frames& frames) {
  return place(slice, frames.numbers(slice.frame, Tag::plane_position, Tag::position),
               frames.numbers(slice.frame, Tag::plane_orientation, Tag::orientation),
               frames.numbers(slice.frame, Tag::pixel_measures, Tag::pixel_spacing));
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

void silence_gdcm() {
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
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
              .series = header.series,
              .frame_of_reference = text_in(tags, Tag::frame_of_reference),
              .is_localizer = type.find("LOCALIZER") != std::string::npos,
              .rows = short_in(tags, Tag::rows),
              .columns = short_in(tags, Tag::columns)};
  if (slice.rows == 0 || slice.columns == 0) {
    const gdcm::MediaStorage storage = reader.GetFile().GetHeader().GetMediaStorage();
    using Storage = gdcm::MediaStorage;
    if (storage == Storage::CTImageStorage || storage == Storage::MRImageStorage ||
        storage == Storage::PETImageStorage)
      fail_as_damaged(file);
    return {Header::Kind::other};
  }
  if (modality == "SEG" || modality == "RTDOSE")
    return without_slices(Header::Kind::other, concat("a DICOM ", modality, " object"));
  if (type.find("MOSAIC") != std::string::npos)
    return without_slices(Header::Kind::volume, "a mosaic of slices");
  if (short_in(tags, Tag::samples_per_pixel) > 1)
    return without_slices(Header::Kind::other, "in colour");

  const Frames frames(tags, file);
  const bool is_tomogram = frames.count() > 1 && !frames.have_own_groups();
  for (; slice.frame < frames.count(); ++slice.frame) {
    if (is_tomogram &&
        (type.find("RECON TOMO") == std::string::npos || !place_tomogram(slice, frames)))
      return without_slices(Header::Kind::volume, "of several frames that have no positions");
    if (!is_tomogram && !place_frame(slice, frames))
      return without_slices(Header::Kind::unplaced,
                            "without a position, an orientation or a pixel spacing");
    header.slices.push_back(slice);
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
