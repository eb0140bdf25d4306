#include "voxtrain/image/nifti.hpp"

#include <fstream>

#include "nifti_header.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/compression/deflate.hpp"
#include "voxtrain/compression/file_stream.hpp"
#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {
namespace {

/// The file of the pair that `file` is in whose ending is `ending`, perhaps gzipped.
Path partner_of(const Path& file, std::string ending) {
  const std::string stem = file.parent_path() / scan_stem(file).value_or("");
  const std::string wanted = stem + ending;
  for (int spelling = 0; spelling < 2; ++spelling) {
    for (const char* zipped : {"", ".gz", ".GZ"}) {
      if (std::filesystem::exists(stem + ending + zipped)) return stem + ending + zipped;
    }
    std::ranges::transform(ending, ending.begin(),
                           [](unsigned char letter) { return std::toupper(letter); });
  }
  fail(file.string(), ": the other file of its pair, ", wanted, ", is missing; copy it too");
}

NiftiHeader read_header(const Path& file) {
  Bytes bytes;
  FileStream(file).extend(bytes, NiftiHeader::version_2_bytes);
  return parse_nifti_header(bytes, file);
}

constexpr std::size_t best_ratio = 1032;  ///< of deflate

/// The usual file is one gzip member whose last four bytes agree with the header on its size, and
/// libdeflate takes a third of zlib's time over it. Empty for any other, sound or not.
LargeVector<std::byte> inflate_at_once(const Path& file, std::size_t promised) {
  std::ifstream stream(file, std::ios::binary);
  std::uint32_t size = 0;
  stream.seekg(-4, std::ios::end).read(reinterpret_cast<char*>(&size), sizeof size);
  if (!stream || size != promised ||
      promised / best_ratio > static_cast<std::size_t>(stream.tellg()))
    return {};
  LargeVector<std::byte> encoded(stream.tellg());
  LargeVector<std::byte> bytes(promised);
  if (!stream.seekg(0).read(reinterpret_cast<char*>(encoded.data()), std::ssize(encoded)) ||
      !Inflater().gzip(encoded, bytes))
    return {};
  return bytes;
}

/// Notes in `scan` if there are more voxels than that.
LargeVector<std::byte> read_promised(const Path& file, std::size_t promised,
                                     std::size_t slice_bytes, Scan& scan) {
  FileStream stream(file);
  // A file too short for its voxels is refused for that instead.
  if (promised / best_ratio <= std::filesystem::file_size(file))
    check_memory(static_cast<double>(promised) * reading_factor(scan.voxel_type), file.string(),
                 "reading it");
  LargeVector<std::byte> bytes = inflate_at_once(file, promised);
  if (!bytes.empty()) return bytes;
  stream.extend(bytes, promised);
  require(bytes.size() >= promised, file.string(), ": is truncated: its header promises ", promised,
          " bytes, and it holds ", bytes.size(), "; copy it again");
  if (const std::uint64_t surplus = stream.verify(); surplus >= slice_bytes)
    scan.doubts.push_back(surplus_doubt(file, surplus));
  return bytes;
}

}  // namespace

bool is_nifti_voxel_file(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  return name.ends_with(".img") || name.ends_with(".img.gz");
}

Scan read_nifti(const Path& file) {
  const NiftiHeader header =
      read_header(is_nifti_voxel_file(file) ? partner_of(file, ".hdr") : file);
  const auto type = std::ranges::find(voxel_types(), header.datatype, &VoxelType::nifti_code);
  require(type != voxel_types().end(), file.string(), ": its voxels are of NIfTI type ",
          header.datatype, ", not plain integers or floats; export each component as a channel");
  Scan scan(header.space, type->name, file.string());
  scan.coding = header.coding;
  scan.description = header.description;
  scan.doubts = header.space.doubts(file.string());
  const std::size_t channel_bytes = voxels(header.space.extent) * type->bytes;
  auto bytes = read_promised(header.is_paired ? partner_of(file, ".img") : file,
                             header.data_offset + header.channels * channel_bytes,
                             channel_bytes / header.space.extent[0], scan);
  for (int channel = 0; channel < header.channels; ++channel) {
    auto volume = Volume<float>::unfilled(header.space.extent);
    const std::byte* stored = &bytes[header.data_offset + channel * channel_bytes];
    share_voxels(std::ssize(volume.values), 1, [&](std::int64_t first, std::int64_t last) {
      type->decode(stored + first * type->bytes, header.coding,
                   std::span(volume.values).subspan(first, last - first));
    });
    if (channel + 1 == header.channels)
      bytes = LargeVector<std::byte>();  // turning it needs the room
    scan.add(std::move(volume));
  }
  return scan;
}

NiftiGlimpse peek_nifti(const Path& file) try {
  const NiftiHeader header = read_header(file);
  return {header.channels, header.description};
} catch (const Error&) {
  return {};
}

template <class Voxel>
void write_nifti(const Path& file, std::vector<Volume<Voxel>> channels, const NiftiSpace& space,
                 const std::string& description) {
  const VoxelType* type =
      voxel_type_named(concat(std::is_integral_v<Voxel> ? "uint" : "float", 8 * sizeof(Voxel)));
  const Bytes header = encode_nifti_header({.space = space,
                                            .channels = static_cast<int>(channels.size()),
                                            .datatype = type->nifti_code,
                                            .description = description},
                                           8 * sizeof(Voxel));
  LargeVector<std::byte> bytes(header.size() +
                               channels.size() * voxels(space.extent) * sizeof(Voxel));
  std::byte* next = std::ranges::copy(header, bytes.data()).out;
  for (Volume<Voxel>& channel : channels) {
    const Volume<Voxel> turned = to_standard(space.grid()).inverse().apply(std::move(channel));
    require(turned.extent == space.extent, file.string(), ": a volume of ", show(turned.extent),
            " does not fit a grid of ", show(space.extent));
    next = std::ranges::copy(std::as_bytes(std::span(turned.values)), next).out;
  }
  if (lower_case(file.extension().string()) != ".nii") bytes = Deflater().gzip(bytes);
  write_atomically(file, bytes);
}

template void write_nifti(const Path&, std::vector<Volume<std::uint8_t>>, const NiftiSpace&,
                          const std::string&);
template void write_nifti(const Path&, std::vector<Volume<std::uint16_t>>, const NiftiSpace&,
                          const std::string&);
template void write_nifti(const Path&, std::vector<Volume<float>>, const NiftiSpace&,
                          const std::string&);

VolumeFormat nifti_format() {
  return {{".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz"},
          [](const Path& file, const ScanOptions& /*options*/) { return read_nifti(file); }};
}

}  // namespace voxtrain
