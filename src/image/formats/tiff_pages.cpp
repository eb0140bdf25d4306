// TIFF has only a list of pages. Its writers say in a text what the pages are.
#include <algorithm>

#include "tiff_file.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

struct Axis {
  char name;  ///< Z, T, C, or another letter if the file does not say
  std::int64_t size;
};

/// What lies between `before` and the next of `ends`.
std::string text_after(const std::string& text, const std::string& before, const char* ends) {
  const std::size_t at = text.find(before);
  if (at == std::string::npos) return {};
  const std::size_t start = at + before.size();
  return text.substr(start, text.find_first_of(ends, start) - start);
}

/// Fastest first.
std::vector<Axis> axes_in(const std::string& description) {
  const auto size = [&](const std::string& key) {
    return parse_integer(trimmed(text_after(description, key, "\n\""))).value_or(1);
  };
  if (description.starts_with("ImageJ="))
    return {{'C', size("\nchannels=")}, {'Z', size("\nslices=")}, {'T', size("\nframes=")}};
  std::vector<Axis> axes;
  for (const char name : text_after(description, "DimensionOrder=\"XY", "\""))
    axes.push_back({name, size(concat(" Size", name, "=\""))});
  if (!description.starts_with("{\"shape\": [")) return axes;
  const std::vector<std::string> sides = split(text_after(description, "[", "]"), ',');
  std::string names = text_after(description, R"("axes": ")", "\"");
  names.resize(sides.size(), '?');
  for (std::size_t i = sides.size(); i-- > 0;)
    axes.push_back({names[i], parse_integer(trimmed(sides[i])).value_or(1)});
  return axes;
}

}  // namespace

double described_pages(const std::string& description, double page_values) {
  if (description.starts_with("ImageJ="))
    return parse_number(trimmed(text_after(description, "\nimages=", "\n"))).value_or(1);
  if (description.find(R"("truncated": true)") == std::string::npos) return 1;
  double values = 1;
  for (const Axis& axis : axes_in(description)) values *= static_cast<double>(axis.size);
  return values / page_values;
}

PageOrder page_order(const std::string& description, std::int64_t pages, const Path& file,
                     std::optional<bool> has_slices) {
  // The slowest axes are the pages'; any others lie within a page.
  std::vector<Axis> axes = axes_in(description);
  std::erase_if(axes, [](const Axis& axis) { return axis.size <= 1; });
  // A file may hold only one channel of what it describes, or describe only its first part.
  const auto is_the_depth = [&](const Axis& axis) {
    return axis.name == 'Z' && axis.size == pages;
  };
  const std::size_t most_plain_axes = description.starts_with('{') ? 3 : 1;
  const bool is_plain =
      axes.size() <= most_plain_axes && std::ranges::count(axes, 'C', &Axis::name) == 0;
  // Unless it is told otherwise, tifffile calls the slices of a stack for ImageJ or OME channels.
  const bool may_be_slices = description.find("\nmode=grayscale") != std::string::npos ||
                             description.find("Creator=\"tifffile") != std::string::npos;
  if (!is_plain && axes.back().name == 'C' && axes.back().size == pages &&
      !has_slices.value_or(may_be_slices && pages > 4))
    return {static_cast<int>(pages)};
  if (is_plain || axes.back().size == pages || std::ranges::any_of(axes, is_the_depth)) return {};
  const std::size_t count = axes.size();
  const bool has_two = count >= 2 && axes.back().size <= pages && axes[count - 2].size <= pages &&
                       axes[count - 2].size * axes.back().size == pages;
  for (const char depth : {'Z', 'T'}) {
    if (has_two && axes.back().name == depth) return {static_cast<int>(axes[count - 2].size), true};
    if (has_two && axes[count - 2].name == depth)
      return {static_cast<int>(axes.back().size), false};
  }
  std::vector<std::string> found;
  for (const auto& [name, size] : axes) found.insert(found.begin(), concat(name, '=', size));
  fail(file.string(), ": its ", pages, " pages are described as ", some_of(found),
       ", which is not plainly slices and channels; save each channel as a stack of its own");
}

}  // namespace voxtrain
