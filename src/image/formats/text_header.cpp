#include "text_header.hpp"

#include <fstream>
#include <regex>

#include "voxtrain/base/error.hpp"
#include "voxtrain/compression/file_stream.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

/// Of the gzip or zlib stream that `file` is at.
std::uint64_t inflated_size(std::istream& file, const Path& path, std::uint64_t promised) {
  std::uint64_t size = 0;
  const Inflation result = inflate_stream(file, true, [&](std::string_view block) {
    size += block.size();
    check_surplus(path, size - std::min(size, promised));
    return true;
  });
  require(result != Inflation::cut, path.string(),
          ": is truncated: its compressed voxels end early; copy it again");
  require(result == Inflation::whole, path.string(),
          ": is damaged: its compressed voxels are invalid or fail their checksum; copy it again");
  return size;
}

}  // namespace

TextHeader::TextHeader(const Path& file, ItkFormat format) : file_(file), format_(format) {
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
    // NRRD's own fields have ":", and those that a writer adds ":=".
    fields_.emplace(name, trimmed(line.substr(mark + (line.compare(mark, 2, ":=") == 0 ? 2 : 1))));
    const std::int64_t count = parse_integer(trimmed(line.substr(mark + 1))).value_or(0);
    require(name != "ndims" || (count >= 1 && count <= 10), file.string(),
            ": its NDims is not from 1 to 10; copy or export it again");
    if (name == "elementdatafile") return;
  }
}

std::string TextHeader::field(const std::string& name) const {
  const auto found = fields_.find(name);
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

std::vector<Segment> TextHeader::segments() const {
  std::vector<Segment> found;
  for (int i = 0; fields_.contains(concat("segment", i, "_name")); ++i) {
    const auto number = [&](const char* key, int usual) {
      return static_cast<int>(parse_integer(field(concat("segment", i, key))).value_or(usual));
    };
    // Before 4.11, Slicer gave each segment a layer of its own, and did not say so.
    found.push_back({name_as_utf8(field(concat("segment", i, "_name"))),
                     number("_layer", number("_labelvalue", 0) == 0 ? i : 0),
                     number("_labelvalue", 1)});
  }
  return found;
}

Doubts TextHeader::doubts() const {
  const bool is_nrrd = format_ == ItkFormat::nrrd;
  if (!field(is_nrrd ? "spacedirections" : "elementspacing").empty()) return {};
  if (field(is_nrrd ? "spacings" : "elementsize").empty())
    return {doubt_about(file_, Doubt::no_spacing,
                        "does not say how large its voxels are; they are taken to be 1 mm; export "
                        "it again with its geometry")};
  if (!is_nrrd) return {};
  return {doubt_about(file_, Doubt::no_geometry,
                      "does not say how it lies in the patient; it is taken to be LPS; export it "
                      "again with its geometry")};
}

std::uint64_t TextHeader::check_payload(std::uint64_t bytes) const {
  const std::string encoding = lower_case(field("encoding"));
  require(!encoding.starts_with("bz"), file_.string(),
          ": is compressed with bzip2, which ITK does not read; save it with gzip or raw encoding");
  const std::string named = field("datafile") + field("elementdatafile");
  // ITK hands such a name to printf.
  static const std::regex numbered(R"([^%]*(%\d{0,2}d[^%]*)?)");
  require(named.size() < 4096 && std::regex_match(named, numbered), file_.string(),
          ": names its voxels' files by a pattern with more than one %d; correct that");
  if (named.starts_with("LIST") || named.find('%') != std::string::npos)
    return 0;  // a file a slice
  const bool is_attached = named.empty() || lower_case(named) == "local";
  const Path path = is_attached ? file_ : file_.parent_path() / named;
  require(std::filesystem::is_regular_file(path), file_.string(), ": its voxels are in ",
          path.string(), ", which is missing; copy it too");
  const std::uint64_t start =
      is_attached ? std::min<std::uint64_t>(end_, std::filesystem::file_size(path)) : 0;
  std::uint64_t held = std::filesystem::file_size(path) - start;
  bool is_exact = (field("byteskip") + field("lineskip") + field("headersize")).empty();
  if (encoding.starts_with("gz") || lower_case(field("compresseddata")).starts_with('t')) {
    std::ifstream stream(path, std::ios::binary);
    held = inflated_size(stream.seekg(static_cast<std::streamoff>(start)), path, bytes);
  } else if ((!encoding.empty() && encoding != "raw") ||
             lower_case(field("binarydata")).starts_with('f')) {
    held *= sizeof(double);  // as text, a voxel takes a byte at least
    is_exact = false;
  }
  require(held >= bytes, path.string(), ": is truncated: its header promises ", bytes,
          " bytes of voxels, and it holds ", held, "; copy it again");
  return is_exact ? held - bytes : 0;
}

}  // namespace voxtrain
