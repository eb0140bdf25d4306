// GDCM's reader of images does not know label maps, and would paint those that have a palette. So
// its codecs are given the frames one by one.
#include <gdcmJPEG2000Codec.h>
#include <gdcmJPEGCodec.h>
#include <gdcmJPEGLSCodec.h>
#include <gdcmRLECodec.h>
#include <gdcmSequenceOfFragments.h>

#include <sstream>

#include "contour_files.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain::dicom {
namespace {

std::unique_ptr<gdcm::ImageCodec> codec_for(const gdcm::TransferSyntax& syntax,
                                            std::size_t frame_bytes) {
  auto runs = std::make_unique<gdcm::RLECodec>();
  runs->SetBufferLength(frame_bytes);
  std::array<std::unique_ptr<gdcm::ImageCodec>, 4> codecs{
      std::move(runs), std::make_unique<gdcm::JPEGLSCodec>(),
      std::make_unique<gdcm::JPEG2000Codec>(), std::make_unique<gdcm::JPEGCodec>()};
  for (std::unique_ptr<gdcm::ImageCodec>& codec : codecs) {
    if (codec->CanDecode(syntax)) return std::move(codec);
  }
  return nullptr;
}

/// A frame may be in several fragments. Then its last one ends as every kind of JPEG does.
std::vector<std::string> frame_streams(const gdcm::SequenceOfFragments& fragments, int frames) {
  const bool is_one_each = std::cmp_equal(fragments.GetNumberOfFragments(), frames);
  std::vector<std::string> streams;
  bool is_whole = true;
  for (std::size_t i = 0; i < fragments.GetNumberOfFragments(); ++i) {
    if (is_whole) streams.emplace_back();
    std::string& stream = streams.back();
    if (const gdcm::ByteValue* value = fragments.GetFragment(i).GetByteValue())
      stream.append(value->GetPointer(), value->GetLength());
    const std::size_t end = stream.rfind("\xFF\xD9");
    is_whole = is_one_each || (frames > 1 && end != std::string::npos && end + 3 >= stream.size());
  }
  return streams;
}

gdcm::DataElement as_pixel_data(const std::string& stream) {
  gdcm::Fragment fragment;
  fragment.SetByteValue(stream.data(), static_cast<std::uint32_t>(stream.size()));
  const gdcm::SmartPointer<gdcm::SequenceOfFragments> fragments = new gdcm::SequenceOfFragments;
  fragments->AddFragment(fragment);
  gdcm::DataElement element(gdcm_tag(Tag::pixel_data));
  element.SetValue(*fragments);
  element.SetVLToUndefined();
  return element;
}

/// Empty unless the stream has that many rows and columns. It may have fewer `bytes` a pixel.
Bytes decoded_frame(const std::string& stream, const gdcm::TransferSyntax& syntax, int rows,
                    int columns, int bytes) try {
  const std::size_t area = voxels({1, rows, columns});
  const auto codec = codec_for(syntax, area * bytes);
  const auto bits = static_cast<std::uint16_t>(8 * bytes);
  const std::vector sides{static_cast<unsigned>(columns), static_cast<unsigned>(rows), 1U};
  codec->SetNumberOfDimensions(2);
  codec->SetDimensions(sides);
  codec->SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
  codec->SetPixelFormat(gdcm::PixelFormat(1, bits, bits, bits - 1));
  if (syntax != gdcm::TransferSyntax::RLELossless) {
    std::istringstream header(stream);
    gdcm::TransferSyntax found;
    if (!codec->GetHeaderInfo(header, found) ||
        !std::equal(sides.begin(), sides.begin() + 2, codec->GetDimensions()) ||
        codec->GetPixelFormat().GetSamplesPerPixel() != 1)
      return {};
  }
  const std::size_t size = area * codec->GetPixelFormat().GetPixelSize();
  gdcm::DataElement decoded;
  const gdcm::ByteValue* value =
      codec->Decode(as_pixel_data(stream), decoded) ? decoded.GetByteValue() : nullptr;
  if (value == nullptr || value->GetLength() != round_up(size, 2)) return {};
  const auto* first = reinterpret_cast<const std::byte*>(value->GetPointer());
  return {first, first + size};
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception&) {
  return {};  // GDCM asserts by throwing
}

}  // namespace

Bytes decode_seg_frames(const gdcm::File& content, const Extent& extent, int bytes,
                        const Path& file) {
  const gdcm::TransferSyntax& syntax = content.GetHeader().GetDataSetTransferSyntax();
  const std::size_t area = voxels({1, extent[1], extent[2]});
  require(codec_for(syntax, 0) != nullptr, file.string(), ": is compressed as ", syntax.GetString(),
          ", which is not read; export it uncompressed, or as RLE, JPEG-LS or JPEG 2000");
  const gdcm::SequenceOfFragments* fragments =
      content.GetDataSet().GetDataElement(gdcm_tag(Tag::pixel_data)).GetSequenceOfFragments();
  if (fragments == nullptr) fail_as_damaged(file);
  const std::vector<std::string> streams = frame_streams(*fragments, extent[0]);
  if (std::ssize(streams) != extent[0] || std::ranges::any_of(streams, &std::string::empty))
    fail_as_damaged(file);
  check_memory(static_cast<double>(voxels(extent)) * bytes, file.string(), "reading it");

  // RLE does not say its size, and GDCM stops where it is told to. A little padding is usual.
  if (syntax == gdcm::TransferSyntax::RLELossless &&
      !decoded_frame(streams.front(), syntax, extent[1] + 1 + 4 / extent[2], extent[2], bytes)
           .empty())
    fail_as_damaged(file);
  Bytes pixels;
  for (const std::string& stream : streams) {
    const Bytes frame = decoded_frame(stream, syntax, extent[1], extent[2], bytes);
    require(frame.size() == area * bytes || frame.size() == area, file.string(),
            ": its frames cannot be decoded; copy it again, or export it uncompressed");
    if (frame.size() == area * bytes) {
      pixels.insert(pixels.end(), frame.begin(), frame.end());
    } else {
      for (const std::byte value : frame) pixels.insert(pixels.end(), {value, std::byte{0}});
    }
  }
  return pixels;
}

}  // namespace voxtrain::dicom
