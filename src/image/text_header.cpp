#include <zlib.h>

#include <fstream>

#include "readers.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"

namespace voxtrain {
namespace {

/// Of the gzip or zlib stream that `file` is at.
std::uint64_t inflated_size(std::istream& file, const Path& path) {
  z_stream stream{};
  constexpr int either_wrapper = 32 + MAX_WBITS;
  if (inflateInit2(&stream, either_wrapper) != Z_OK) throw std::bad_alloc();
  const Handle<z_stream*, inflateEnd> owner(&stream);
  std::vector<unsigned char> input(65536);
  std::vector<unsigned char> output(262144);
  std::uint64_t size = 0;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.avail_in =
          file.read(reinterpret_cast<char*>(input.data()), std::ssize(input)).gcount();
      stream.next_in = input.data();
    }
    stream.next_out = output.data();
    stream.avail_out = output.size();
    status = inflate(&stream, Z_NO_FLUSH);
    require(status != Z_BUF_ERROR, path.string(),
            ": is truncated: its compressed voxels end early; copy it again");
    require(
        status == Z_OK || status == Z_STREAM_END, path.string(),
        ": is damaged: its compressed voxels are invalid or fail their checksum; copy it again");
    size += output.size() - stream.avail_out;
  }
  return size;
}

}  // namespace

TextHeader::TextHeader(const Path& file, ItkFormat format) : file_(file) {
  constexpr std::size_t longest = std::size_t{4} << 20U;
  std::string text(std::min<std::size_t>(longest, std::filesystem::file_size(file)), '\0');
  std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text));
  while (end_ < text.size()) {
    const std::size_t stop = std::min(text.find('\n', end_), text.size());
    const std::string line = trimmed(text.substr(end_, stop - end_));
    end_ = stop + 1;
    if (line.empty() && format == ItkFormat::nrrd) return;
    const std::size_t mark = line.find(format == ItkFormat::nrrd ? ':' : '=');
    if (mark == std::string::npos) continue;
    std::string name = lower_case(line.substr(0, mark));
    std::erase(name, ' ');
    if (fields_.emplace_back(name, trimmed(line.substr(mark + 1))).first == "elementdatafile")
      return;
  }
}

std::string TextHeader::field(const std::string& name) const {
  const auto found = std::ranges::find(fields_, name, &decltype(fields_)::value_type::first);
  return found == fields_.end() ? "" : found->second;
}

double TextHeader::millimetres_per_unit() const {
  const std::string units = field("spaceunits") + field("units") + field("distanceunits");
  const auto is = [&](const std::string& unit) {
    return units == unit || units.find('"' + unit + '"') != std::string::npos;
  };
  if (is("m")) return 1e3;
  if (is("cm")) return 10;
  return is("um") || is("µm") || is("micron") || is("microns") ? 1e-3 : 1;
}

void TextHeader::check_payload(std::uint64_t bytes) const {
  const std::string named = field("datafile") + field("elementdatafile");
  if (named.starts_with("LIST") || named.find('%') != std::string::npos) return;  // a file a slice
  const bool is_attached = named.empty() || lower_case(named) == "local";
  const Path path = is_attached ? file_ : file_.parent_path() / named;
  require(std::filesystem::is_regular_file(path), file_.string(), ": its voxels are in ",
          path.string(), ", which is missing; copy it too");
  const std::uint64_t start =
      is_attached ? std::min<std::uint64_t>(end_, std::filesystem::file_size(path)) : 0;
  std::uint64_t held = std::filesystem::file_size(path) - start;
  const std::string encoding = lower_case(field("encoding"));
  if (encoding.starts_with("gz") || lower_case(field("compresseddata")).starts_with('t')) {
    std::ifstream stream(path, std::ios::binary);
    held = inflated_size(stream.seekg(static_cast<std::streamoff>(start)), path);
  } else if ((!encoding.empty() && encoding != "raw") ||
             lower_case(field("binarydata")).starts_with('f')) {
    held *= sizeof(double);  // as text, a voxel takes a byte at least
  }
  require(held >= bytes, path.string(), ": is truncated: its header promises ", bytes,
          " bytes of voxels, and it holds ", held, "; copy it again");
}

}  // namespace voxtrain
