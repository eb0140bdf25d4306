#include "voxtrain/image/nifti.hpp"

#include <zlib.h>

#include <algorithm>

#include "nifti_header.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/image/deflate.hpp"

namespace voxtrain {
namespace {

/// Reads a file from the start, through gzip if it has that signature.
class Stream {
 public:
  explicit Stream(const Path& file) : file_(file) {
    gzFile opened = gzopen(file.c_str(), "rbe");
    if (opened == nullptr)
      fail(file.string(), ": cannot be read (", system_error_text(), "); check the path");
    stream_ = Handle<gzFile, gzclose>(opened);
  }

  /// Lengthens `bytes` to `size`, or as far as the file goes. It grows as data arrives, so a header
  /// that promises more than the file holds costs nothing.
  void extend(Bytes& bytes, std::size_t size) {
    constexpr std::size_t block = std::size_t{4} << 20U;
    while (bytes.size() < size) {
      const std::size_t had = bytes.size();
      bytes.resize(std::min(size, had + block));
      const int count =
          gzread(stream_.get(), &bytes[had], static_cast<unsigned>(bytes.size() - had));
      int status = Z_OK;
      gzerror(stream_.get(), &status);
      if (status == Z_ERRNO)
        fail(file_.string(), ": cannot be read (", system_error_text(), "); check the path");
      require(status != Z_BUF_ERROR, file_.string(),
              ": is truncated: its gzip stream ends early; copy it again");
      require(status == Z_OK && count >= 0, file_.string(),
              ": is damaged: its gzip stream is invalid or fails its checksum; copy it again");
      bytes.resize(had + count);
      if (count == 0) return;
    }
  }

  /// The checksum is at the very end.
  void verify() {
    for (Bytes rest(1); !rest.empty();) {
      rest.clear();
      extend(rest, 65536);
    }
  }

 private:
  Path file_;
  Handle<gzFile, gzclose> stream_;
};

template <class Stored>
void decode(const std::byte* bytes, const NiftiHeader& header, std::span<float> values) {
  const auto decode_all = [&](bool swapped) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto stored =
          static_cast<double>(load_value<Stored>(bytes + i * sizeof(Stored), swapped));
      values[i] = static_cast<float>(stored * header.slope + header.intercept);
    }
  };
  // Two copies of the loop, so that the usual one is vectorised.
  header.swapped ? decode_all(true) : decode_all(false);
}

struct VoxelType {
  int code;
  const char* name;
  std::size_t bytes;
  void (*decode)(const std::byte*, const NiftiHeader&, std::span<float>);
};

template <class Stored>
constexpr VoxelType voxel_type(int code, const char* name) {
  return {code, name, sizeof(Stored), decode<Stored>};
}

constexpr std::array voxel_types{
    voxel_type<std::uint8_t>(2, "uint8"),     voxel_type<std::int16_t>(4, "int16"),
    voxel_type<std::int32_t>(8, "int32"),     voxel_type<float>(16, "float32"),
    voxel_type<double>(64, "float64"),        voxel_type<std::int8_t>(256, "int8"),
    voxel_type<std::uint16_t>(512, "uint16"), voxel_type<std::uint32_t>(768, "uint32"),
    voxel_type<std::int64_t>(1024, "int64"),  voxel_type<std::uint64_t>(1280, "uint64"),
};

}  // namespace

std::optional<std::string> nifti_stem(const Path& file) {
  const std::string name = file.filename().string();
  for (const std::string_view ending : {".nii", ".nii.gz"}) {
    if (name.size() > ending.size() && lower_case(name).ends_with(ending))
      return name.substr(0, name.size() - ending.size());
  }
  return std::nullopt;
}

Scan read_nifti(const Path& file) {
  Stream stream(file);
  Bytes bytes;
  stream.extend(bytes, NiftiHeader::version_2_bytes);
  const NiftiHeader header = parse_nifti_header(bytes, file);
  const auto* type = std::ranges::find(voxel_types, header.datatype, &VoxelType::code);
  require(type != voxel_types.end(), file.string(), ": its voxels are of NIfTI type ",
          header.datatype, ", not plain integers or floats; export each component as a channel");

  const std::size_t channel_bytes = voxels(header.space.extent) * type->bytes;
  const std::size_t promised = header.data_offset + header.channels * channel_bytes;
  stream.extend(bytes, promised);
  require(bytes.size() >= promised, file.string(), ": is truncated: its header promises ", promised,
          " bytes, and it holds ", bytes.size(), "; copy it again");
  stream.verify();

  const Reorientation turn = to_standard(header.space.grid());
  Scan scan{
      .space = header.space, .grid = turn.apply(header.space.grid()), .voxel_type = type->name};
  for (int channel = 0; channel < header.channels; ++channel) {
    Volume<float> volume(header.space.extent);
    type->decode(&bytes[header.data_offset + channel * channel_bytes], header, volume.values);
    scan.channels.push_back(turn.apply(std::move(volume)));
  }
  return scan;
}

NiftiGlimpse peek_nifti(const Path& file) try {
  Bytes bytes;
  Stream(file).extend(bytes, NiftiHeader::version_2_bytes);
  const NiftiHeader header = parse_nifti_header(bytes, file);
  return {header.channels, header.description};
} catch (const Error&) {
  return {};
}

template <class Voxel>
void write_nifti(const Path& file, Volume<Voxel> volume, const NiftiSpace& space,
                 const std::string& description) {
  volume = to_standard(space.grid()).inverse().apply(std::move(volume));
  require(volume.extent == space.extent, file.string(), ": a volume of ", show(volume.extent),
          " does not fit a grid of ", show(space.extent));
  const auto* type = std::ranges::find(voxel_types, &decode<Voxel>, &VoxelType::decode);
  Bytes bytes = encode_nifti_header(
      {.space = space, .datatype = type->code, .description = description}, 8 * sizeof(Voxel));
  const auto values = std::as_bytes(std::span(volume.values));
  bytes.insert(bytes.end(), values.begin(), values.end());
  write_atomically(file, Deflater().gzip(bytes));
}

template void write_nifti(const Path&, Volume<std::uint8_t>, const NiftiSpace&, const std::string&);
template void write_nifti(const Path&, Volume<std::uint16_t>, const NiftiSpace&,
                          const std::string&);
template void write_nifti(const Path&, Volume<float>, const NiftiSpace&, const std::string&);

}  // namespace voxtrain
