#include "nifti_header.hpp"

#include <cmath>
#include <cstring>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

/// Where the fields are, and their types, in each version of the header.
struct Version1 {
  using Size = std::int16_t;
  using Real = float;
  using Code = std::int16_t;
  using Offset = float;
  using Units = std::uint8_t;
  static constexpr std::size_t dim = 40, datatype = 70, bitpix = 72, pixdim = 76, vox_offset = 108,
                               scaling = 112, units = 123, description = 148, codes = 252,
                               quaternion = 256, srow = 280, magic = 344;
};

struct Version2 {
  using Size = std::int64_t;
  using Real = double;
  using Code = std::int32_t;
  using Offset = std::int64_t;
  using Units = std::int32_t;
  static constexpr std::size_t magic = 4, datatype = 12, dim = 16, pixdim = 104, vox_offset = 168,
                               scaling = 176, description = 240, codes = 344, quaternion = 352,
                               srow = 400, units = 500;
};

constexpr std::size_t description_bytes = 80;

std::string text_at(std::span<const std::byte> bytes, std::size_t offset, std::size_t length) {
  const std::string text(reinterpret_cast<const char*>(&bytes[offset]), length);
  return text.substr(0, text.find('\0'));
}

template <class Version>
NiftiHeader parse(std::span<const std::byte> bytes, bool swapped, const Path& file) {
  const auto field = [&]<class Type>(Type /*tag*/, std::size_t offset, std::size_t index = 0) {
    return load_value<Type>(&bytes[offset + index * sizeof(Type)], swapped);
  };
  const auto reals = [&](std::size_t offset, auto& values) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = field(typename Version::Real{}, offset, i);
  };
  const std::string magic = text_at(bytes, Version::magic, 2);
  const bool is_paired =
      lower_case(file.filename().string()).find(".hdr") != std::string::npos && magic != "n+";
  require(magic == "n+" || is_paired, file.string(),
          ": has the header of a pair of files; name them .hdr and .img");

  NiftiHeader header{.datatype = field(std::int16_t{}, Version::datatype),
                     .coding = {.swapped = swapped},
                     .is_paired = is_paired,
                     .description = text_at(bytes, Version::description, description_bytes)};
  const std::int64_t rank = field(typename Version::Size{}, Version::dim);
  require(rank >= 1 && rank <= 7, file.string(), ": its header gives ", rank,
          " dimensions; export it again");
  std::vector<std::int64_t> sizes(rank);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = field(typename Version::Size{}, Version::dim, i + 1);
  const ScanShape shape = shape_from(sizes, file.string());
  header.space.extent = shape.extent;
  header.channels = shape.channels;

  const auto offset = static_cast<double>(field(typename Version::Offset{}, Version::vox_offset));
  require(offset >= 0 && offset < 0x1p31, file.string(), ": its header puts the voxels at byte ",
          offset, "; export it again");
  const std::size_t header_bytes = std::is_same_v<Version, Version1> ? NiftiHeader::version_1_bytes
                                                                     : NiftiHeader::version_2_bytes;
  header.data_offset = static_cast<std::int64_t>(
      std::max(offset, is_paired ? 0 : static_cast<double>(header_bytes + 4)));

  std::array<double, 2> scaling{};
  reals(Version::scaling, scaling);
  if (std::isfinite(scaling[0]) && scaling[0] != 0) {
    header.coding.slope = scaling[0];
    header.coding.intercept = std::isfinite(scaling[1]) ? scaling[1] : 0;
  }

  NiftiSpace& space = header.space;
  reals(Version::pixdim, space.pixdim);
  if (!magic.starts_with('n')) return header;  // Analyze has other fields in these places
  reals(Version::quaternion, space.quaternion);
  reals(Version::srow, space.srow);
  space.qform_code = field(typename Version::Code{}, Version::codes);
  space.sform_code = field(typename Version::Code{}, Version::codes, 1);
  space.units = static_cast<int>(
      static_cast<unsigned>(field(typename Version::Units{}, Version::units)) & 7U);

  return header;
}

}  // namespace

NiftiHeader parse_nifti_header(std::span<const std::byte> bytes, const Path& file) {
  for (const bool swapped : {false, true}) {
    const std::size_t size =
        bytes.size() < 4 ? 0 : load_value<std::uint32_t>(bytes.data(), swapped);
    if (size != NiftiHeader::version_1_bytes && size != NiftiHeader::version_2_bytes) continue;
    require(bytes.size() >= size, file.string(), ": is truncated inside its header; copy it again");
    return size == NiftiHeader::version_1_bytes ? parse<Version1>(bytes, swapped, file)
                                                : parse<Version2>(bytes, swapped, file);
  }
  fail(file.string(), bytes.empty() ? ": is empty" : ": is not a NIfTI file",
       "; copy or export it again");
}

Bytes encode_nifti_header(const NiftiHeader& header, int bits_per_voxel) {
  Bytes bytes(NiftiHeader::version_1_bytes + 4);
  const auto put = [&]<class Type>(Type /*tag*/, std::size_t offset, const auto& values) {
    for (const auto value : values) {
      const auto stored = static_cast<Type>(value);
      std::memcpy(&bytes[offset], &stored, sizeof stored);
      offset += sizeof stored;
    }
  };
  const NiftiSpace space = header.space.for_any_reader();
  put(std::int32_t{}, 0, std::array{NiftiHeader::version_1_bytes});
  put(std::int16_t{}, Version1::dim,
      std::array{header.channels > 1 ? 4 : 3, space.extent[2], space.extent[1], space.extent[0],
                 header.channels, 1, 1, 1});
  put(std::int16_t{}, Version1::datatype, std::array{header.datatype});
  put(std::int16_t{}, Version1::bitpix, std::array{bits_per_voxel});
  put(float{}, Version1::pixdim, space.pixdim);
  put(float{}, Version1::pixdim + sizeof(float) * space.pixdim.size(), std::array{1, 1, 1, 1});
  put(float{}, Version1::vox_offset, std::array{bytes.size()});
  put(float{}, Version1::scaling, std::array{header.coding.slope, header.coding.intercept});
  put(std::uint8_t{}, Version1::units, std::array{space.units});
  put(char{}, Version1::description, header.description.substr(0, description_bytes - 1));
  put(std::int16_t{}, Version1::codes, std::array{space.qform_code, space.sform_code});
  put(float{}, Version1::quaternion, space.quaternion);
  put(float{}, Version1::srow, space.srow);
  put(char{}, Version1::magic, std::string_view("n+1"));
  return bytes;
}

}  // namespace voxtrain
