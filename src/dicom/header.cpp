#include <gdcmReader.h>

#include <fstream>
#include <utility>

#include "dicom.hpp"
#include "tags.hpp"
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

/// SPECT places only its first slice, and gives a signed step to the next. Its `numbers` start
/// again for each gate or energy window.
bool place_tomogram(Slice& slice, const Frames& frames, const std::vector<std::uint16_t>& numbers) {
  const std::vector<double> step = frames.numbers(0, Tag::pixel_measures, Tag::slice_spacing);
  if (step.size() != 1 || !place(slice, frames.numbers(0, Tag::detectors, Tag::position),
                                 frames.numbers(0, Tag::detectors, Tag::orientation),
                                 frames.numbers(0, Tag::pixel_measures, Tag::pixel_spacing)))
    return false;
  const int place = slice.frame < std::ssize(numbers) ? numbers[slice.frame] - 1 : slice.frame;
  slice.position = slice.position + step[0] * place * slice.normal();
  return true;
}

/// GDCM fills in pixels that are missing, and says so only in a warning.
void check_length(const gdcm::Reader& header, std::int64_t frames, const Path& file) {
  const gdcm::DataSet& tags = header.GetFile().GetDataSet();
  const gdcm::TransferSyntax& syntax = header.GetFile().GetHeader().GetDataSetTransferSyntax();
  if (syntax == gdcm::TransferSyntax::DeflatedExplicitVRLittleEndian) return;
  const int samples = text_in(tags, Tag::photometry).ends_with("_422")
                          ? 2
                          : std::clamp(short_in(tags, Tag::samples_per_pixel), 1, 4);
  const std::int64_t bytes = frames * samples * short_in(tags, Tag::rows) *
                             short_in(tags, Tag::columns) * short_in(tags, Tag::bits_allocated) / 8;
  if (std::ssize(bytes_in(tags, Tag::float_pixels)) >= std::max<std::int64_t>(bytes, 1) ||
      std::ssize(bytes_in(tags, Tag::double_pixels)) >= std::max<std::int64_t>(bytes, 1))
    return;
  const std::uint64_t size = std::filesystem::file_size(file);
  const std::uint64_t rest =
      size - std::min<std::uint64_t>(size, header.GetStreamCurrentPosition());
  if (syntax.IsEncapsulated()) {
    // GDCM reads on to the end of a file whose tags are not in the syntax that it names.
    std::string end(std::clamp<std::uint64_t>(rest, 8, 65536), '\0');
    std::ifstream(file, std::ios::binary)
        .seekg(-std::ssize(end), std::ios::end)
        .read(end.data(), std::ssize(end));
    constexpr std::string_view end_of_fragments("\xFE\xFF\xDD\xE0\0\0\0\0", 8);
    if (end.find(end_of_fragments) == std::string::npos) fail_as_damaged(file);
  } else if (std::cmp_less(rest, bytes)) {
    fail_as_damaged(file);
  }
}

/// Whether its frames follow each other in time. Those of a slide or an eye scan lie side by side.
bool is_cine(const gdcm::DataSet& tags) {
  const auto has = [&](Tag tag) { return !bytes_in(tags, tag).empty(); };
  const std::string modality = text_in(tags, Tag::modality);
  const bool is_volume = text_in(tags, Tag::sop_class) == "1.2.840.10008.5.1.4.1.1.6.2" ||
                         text_in(tags, Tag::image_type).find("VOLUME") != std::string::npos;
  if (is_volume || modality == "SM" || modality == "OPT") return false;
  if (has(Tag::frame_time) || has(Tag::frame_time_vector) || has(Tag::cine_rate)) return true;
  if (has(Tag::slice_spacing)) return false;
  if (std::ranges::count(std::array{"US", "IVUS", "XA", "RF", "ES"}, modality) > 0) return true;
  return short_in(tags, Tag::samples_per_pixel) > 1 &&
         std::ranges::count(std::array{"CT", "MR", "PT", "NM"}, modality) == 0;
}

double thickness_of(const FrameTags& tags, const Frames& frames, int frame) {
  for (const gdcm::DataSet& item : frames.items(frame, Tag::pixel_measures)) {
    if (const double told = parse_number(text_in(item, Tag::slice_thickness)).value_or(0); told > 0)
      return told;
  }
  const double told = parse_number(tags.text(Tag::slice_thickness)).value_or(0);
  return told > 0 ? told : 1;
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

void check_is_whole(const Path& file) {
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(gdcm_tag(Tag::pixel_data), {gdcm_tag(Tag::pixel_data)}))
    fail_as_damaged(file);
  check_length(reader, Frames(reader.GetFile().GetDataSet(), file).count(), file);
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
  if (modality == "RTDOSE") return without_slices(Header::Kind::other, "doses of radiation");
  const bool is_coloured = short_in(tags, Tag::samples_per_pixel) > 1;
  const auto is_one_of = [&](std::initializer_list<const char*> names) {
    return std::ranges::count(names, modality) > 0;
  };
  const Frames frames(tags, file);
  const auto numbers = values_in<std::uint16_t>(tags, Tag::slice_vector);
  const bool is_reconstructed =
      type.find("RECON TOMO") != std::string::npos ||
      (type.find("RECON GATED TOMO") != std::string::npos && !numbers.empty());
  if (frames.count() > 1) {
    header.is_picture = !is_reconstructed && is_cine(tags) &&
                        (is_coloured || !frames.have_own_groups() || !place_frame(slice, frames));
  } else if (!is_one_of({"CT", "MR", "PT", "NM"})) {
    header.is_picture = is_coloured || is_one_of({"CR", "DX", "MG"}) || !place_frame(slice, frames);
  }
  if (is_coloured) return without_slices(Header::Kind::other, "in colour");
  if (header.is_picture)
    return without_slices(Header::Kind::unplaced,
                          "without a position, an orientation or a pixel spacing");

  const bool is_tomogram = frames.count() > 1 && !frames.have_own_groups();
  for (; slice.frame < frames.count(); ++slice.frame) {
    if (is_tomogram && (!is_reconstructed || !place_tomogram(slice, frames, numbers)))
      return without_slices(Header::Kind::volume, "of several frames that have no positions");
    if (!is_tomogram && !place_frame(slice, frames))
      return without_slices(Header::Kind::unplaced,
                            "without a position, an orientation or a pixel spacing");
    slice.frames = frames.count();
    const FrameTags own = frames.tags_of(slice.frame);
    slice.thickness = thickness_of(own, frames, slice.frame);
    slice.traits = traits_of(own, slice.frame);
    header.slices.push_back(slice);
  }
  if (type.find("MOSAIC") != std::string::npos) {
    header.slices = tiles_of(header.slices.front(), frames.tags_of(0));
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
