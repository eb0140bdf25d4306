#include "voxtrain/cases/arrays.hpp"

#include <numeric>
#include <regex>

#include "formats/array_file.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

std::string text_of(const ArrayName& name) {
  return concat(name.file.string(), name.dataset.empty() ? "" : ":", name.dataset,
                name.entry ? concat('[', *name.entry, ']') : "");
}

/// Of a picture that has three colours first or last, or one last; otherwise those of a volume.
std::string three_axes_of(const ArrayShape& shape, const ArrayGeometry& geometry) {
  const std::vector<std::int64_t>& sizes = shape.sizes;
  constexpr std::int64_t shortest_side = 16;
  if (geometry.expects_volumes || sizes[1] < shortest_side) return "zyx";
  const bool has_slices =
      shape.spacing.size() == 3 ||
      (geometry.spacing && (*geometry.spacing)[0] > std::max(1.0, (*geometry.spacing)[1]));
  if (sizes[0] >= shortest_side && (sizes[2] == 3 || (sizes[2] == 1 && !has_slices))) return "yxc";
  if (sizes[0] != 3 || sizes[2] < shortest_side || has_slices) return "zyx";
  return shape.is_from_matlab ? "cxy" : "cyx";
}

/// A letter for each of the array's axes. A mask has no channels, though its image may.
std::string axes_of(const ArrayShape& shape, const ArrayGeometry& geometry,
                    const std::string& source) {
  const std::vector<std::int64_t>& sizes = shape.sizes;
  std::string given = geometry.axes;
  if (given.size() == sizes.size() + 1) std::erase(given, 'c');
  if (given.empty() && sizes.size() == 2) return shape.is_from_matlab ? "xy" : "yx";
  if (given.empty() && sizes.size() == 3) return three_axes_of(shape, geometry);
  if (given.empty() && sizes.size() == 4 && (sizes.front() == 1 || sizes.back() == 1))
    return sizes.front() == 1 ? "czyx" : "zyxc";
  require(!given.empty() && given.size() == sizes.size(), source, ": its shape is (",
          join(sizes, ", "), ")", given.empty() ? "" : ", which does not fit the axes " + given,
          "; name its axes with --source-axes, such as zyx, czyx or zyxc",
          sizes.size() > 3 ? ", or choose one case of it, as in DATASET[0]" : "");
  return given;
}

/// By the letters of the axes.
std::map<char, double> own_spacing(const ArrayShape& shape, std::string axes,
                                   const std::string& source) {
  if (shape.spacing.size() != axes.size()) std::erase(axes, 'c');
  require(shape.spacing.size() == axes.size() &&
              std::ranges::all_of(shape.spacing, [](double step) { return step > 0; }),
          source, ": its spacing is (", abridged(join(shape.spacing, ", ")),
          "); give it a positive number for each of ", axes);
  std::map<char, double> spacing;
  for (std::size_t i = 0; i < axes.size(); ++i) spacing[axes[i]] = shape.spacing[i];
  return spacing;
}

}  // namespace

std::optional<ArrayName> ArrayName::of(const Path& path) {
  static const std::regex ending(R"(\.(h5|hdf5|hdf|mat|npz|npy)(?=$|[:\[]))", std::regex::icase);
  const std::string& text = path.native();
  std::smatch match;
  if (!std::regex_search(text, match, ending)) return std::nullopt;
  ArrayName name{text.substr(0, match.position() + match.length()), match.suffix()};
  if (const std::size_t open = name.dataset.rfind('[');
      open != std::string::npos && text.back() == ']') {
    if (const auto entry =
            parse_integer(trimmed(name.dataset.substr(open + 1, name.dataset.size() - open - 2)));
        entry >= 0) {
      name.entry = entry;
      name.dataset.erase(open);
    }
  }
  name.dataset = trimmed(name.dataset.erase(0, name.dataset.find_first_not_of(":/")));
  return name;
}

ArrayFile& ArrayReader::open(const Path& file, bool is_shared) {
  if (const auto found = std::ranges::find(open_, file, &decltype(open_)::value_type::first);
      found != open_.end()) {
    std::rotate(found, found + 1, open_.end());
    return *open_.back().second;
  }
  std::error_code absent;
  require(std::filesystem::exists(file, absent), file.string(),
          ": there is no such file; check the path");
  check_not_special(file);
  // Cases that take turns among several files would open each again and again.
  constexpr std::size_t descriptors_to_spare = 200;
  if (is_shared && closed_.erase(file) > 0)
    most_open_ = std::min(most_open_ + 1, descriptors_to_spare);
  if (open_.size() == most_open_) {
    if (is_shared) closed_.insert(open_.front().first);
    open_.erase(open_.begin());
  }
  const std::string ending = lower_case(file.extension().string());
  return *open_
              .emplace_back(file, ending.starts_with(".np") ? open_numpy(file, ending == ".npz")
                                                            : open_hdf5(file, is_shared))
              .second;
}

ArrayFile& ArrayReader::open(ArrayName& name) {
  ArrayFile& file = open(name.file, name.entry.has_value());
  if (name.dataset.empty()) {
    const std::vector<std::string> all = file.datasets();
    require(!all.empty(), name.file.string(), ": holds no array; check the path");
    require(all.size() == 1, name.file.string(), ": holds ", some_of(all), "; name one, as in ",
            name.file.filename().string(), ':', all.front());
    name.dataset = all.front();
  }
  return file;
}

std::vector<std::string> ArrayReader::datasets_in(const Path& file) {
  return open(file, false).datasets();
}

ArrayShape ArrayReader::shape_of(ArrayName name) {
  ArrayFile& file = open(name);
  ArrayShape shape = file.shape_of(name.dataset);
  if (!name.entry) return shape;
  require(!shape.sizes.empty() && std::cmp_less(*name.entry, shape.sizes.front()), text_of(name),
          ": the array's shape is (", join(shape.sizes, ", "),
          "), so it has no such entry; count from 0");
  if (shape.spacing.size() == shape.sizes.size() && shape.sizes.size() > 3)
    shape.spacing.erase(shape.spacing.begin());
  shape.sizes.erase(shape.sizes.begin());
  return shape;
}

float ArrayReader::read_number(ArrayName name) {
  const ArrayShape shape = shape_of(name);
  require(!shape.type.empty() && std::ranges::count(shape.sizes, 1) == std::ssize(shape.sizes),
          text_of(name),
          ": is not a single number; name an entry that is, or write the class itself");
  float number = 0;
  open(name).read(name, {&number, 1});
  return number;
}

Scan ArrayReader::read_scan(ArrayName name, const ArrayGeometry& geometry) {
  const std::string source = text_of(name);
  const ArrayShape shape = shape_of(name);
  require(!shape.type.empty(), source, ": does not hold real numbers; name an array that does");
  const std::string axes = axes_of(shape, geometry, source);
  const auto [z, y, x] = geometry.spacing.value_or(Spacing{1, 1, 1});
  std::map<char, double> spacing{{'z', z}, {'y', y}, {'x', x}};
  if (!shape.spacing.empty()) {
    for (const auto& [letter, step] : own_spacing(shape, axes, source)) spacing[letter] = step;
  }

  // The axes of space, and last the channels', each with its size and its stride among the values.
  std::string order = axes.find('z') == std::string::npos ? 'z' + axes : axes;
  std::erase(order, 'c');
  if (shape.is_from_matlab && order == "zxy" && geometry.axes.empty()) order = "zyx";
  order += 'c';
  std::array<std::int64_t, 4> sizes{1, 1, 1, 1};
  for (std::size_t i = 0; i < axes.size(); ++i) sizes[order.find(axes[i])] = shape.sizes[i];
  const auto [extent, channels] = shape_from({sizes[2], sizes[1], sizes[0], sizes[3]}, source);
  std::array<std::int64_t, 4> strides{};
  for (std::size_t i = 0; i < axes.size(); ++i)
    strides[order.find(axes[i])] = std::accumulate(
        &shape.sizes[i] + 1, shape.sizes.data() + axes.size(), std::int64_t{1}, std::multiplies());

  check_memory(2.0 * sizeof(float) * channels * static_cast<double>(voxels(extent)), source,
               "reading it");
  std::vector<float> values(channels * voxels(extent));
  open(name).read(name, values);
  Grid grid{extent};
  for (int axis = 0; axis < 3; ++axis) grid.steps[axis][order[axis] - 'x'] = spacing[order[axis]];
  Scan scan(NiftiSpace::of(grid), shape.type, source);
  for (int channel = 0; channel < channels; ++channel) {
    Volume<float> volume(extent);
    float* next = volume.values.data();
    for_each_position(extent, [&](const Extent& at) {
      *next++ = values[at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2] +
                       channel * strides[3]];
    });
    scan.add(std::move(volume));
  }
  scan.is_picture = axes.find('z') == std::string::npos;
  if (shape.spacing.empty() && !geometry.spacing && !scan.is_picture)
    scan.doubts.push_back(
        doubt_about(name.file, Doubt::no_spacing,
                    "has no spacing, so 1 mm is assumed; give --source-spacing ZxYxX"));
  if (geometry.axes.empty() && scan.is_picture && channels == 3)
    scan.doubts.push_back(doubt_about(source, Doubt::converted,
                                      "its axis of three is taken for colours; if they are slices, "
                                      "give --source-axes zyx or xyz"));
  if (geometry.axes.empty() && axes == "zyx" && extent[2] <= 4 &&
      std::min(extent[0], extent[1]) >= 16)
    scan.doubts.push_back(
        doubt_about(source, Doubt::header, "its last axis has only ", extent[2],
                    " entries, and is taken for x; if it is colours, give --source-axes yxc"));
  return scan;
}

std::vector<Path> entries_of(const Path& path, ArrayReader& arrays) {
  const std::string& text = path.native();
  const std::string whole = text.substr(0, text.rfind(every_entry));
  const auto name = ArrayName::of(whole);
  if (!name || !text.ends_with(every_entry)) return {path};
  const std::vector<std::int64_t> sizes = arrays.shape_of(*name).sizes;
  constexpr std::int64_t most = 10'000'000;
  require(!sizes.empty() && sizes.front() > 0 && sizes.front() <= most, whole, ": its shape is (",
          join(sizes, ", "), "); its first axis must count from 1 to ", most, " cases");
  std::vector<Path> entries;
  for (std::int64_t i = 0; i < sizes.front(); ++i) entries.emplace_back(concat(whole, '[', i, ']'));
  return entries;
}

}  // namespace voxtrain
