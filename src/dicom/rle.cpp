// DICOM's run-length encoding, PS3.5 annex G.
#include "dicom.hpp"

namespace voxtrain::dicom {
namespace {

/// Into every `stride`th byte of `frame`, from `first` on. What is left over is padding.
bool unpack_runs(std::span<const std::byte> runs, std::span<std::byte> frame, std::size_t first,
                 std::size_t stride) {
  std::size_t at = 0;
  for (std::size_t to = first; to < frame.size();) {
    if (at + 1 >= runs.size()) return false;
    const int code = std::to_integer<int>(runs[at++]);
    if (code == 128) continue;
    const bool repeats = code > 128;
    for (int count = repeats ? 257 - code : code + 1; count > 0 && to < frame.size(); --count) {
      if (at >= runs.size()) return false;
      frame[to] = runs[repeats ? at : at++];
      to += stride;
    }
    if (repeats) ++at;
  }
  return true;
}

}  // namespace

bool unpack_rle(std::span<const std::byte> packed, int samples, int width,
                std::span<std::byte> frame) {
  constexpr std::size_t header_words = 16;
  const auto word = [&](std::size_t i) { return load_value<std::uint32_t>(&packed[4 * i], false); };
  const auto segments = static_cast<std::size_t>(samples) * width;
  if (packed.size() < 4 * header_words || segments >= header_words || word(0) != segments)
    return false;
  for (std::size_t i = 0; i < segments; ++i) {
    const std::size_t start = word(i + 1);
    const std::size_t end = i + 1 < segments ? word(i + 2) : packed.size();
    // A sample has a segment for each of its bytes, the highest first.
    const std::size_t first = i / width * width + (width - 1 - i % width);
    if (start > end || end > packed.size() ||
        !unpack_runs(packed.subspan(start, end - start), frame, first, segments))
      return false;
  }
  return true;
}

}  // namespace voxtrain::dicom
