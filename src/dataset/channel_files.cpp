#include "channel_files.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain {
namespace {

bool may_be_in_colour(const Path& file) { return picture_stem(file) || is_named_as_tiff(file); }

}  // namespace

std::string channel_suffix(std::size_t channel) {
  return '_' + zero_padded(static_cast<std::int64_t>(channel), 4);
}

std::vector<Path> take_channels(FilesByName& images, const std::string& name) {
  std::vector<Path> files;
  while (auto found = images.extract(name + channel_suffix(files.size())))
    files.push_back(found.mapped());
  return files;
}

bool is_in_colour(const Path& file) try {
  return may_be_in_colour(file) && read_scan(file).channels.size() == 3;
} catch (const Error&) {
  return false;  // its case will say what is wrong
}

bool has_second_channels(const FilesByName& files) {
  return std::ranges::any_of(
      files, [](const auto& entry) { return entry.first.ends_with(channel_suffix(1)); });
}

bool has_all_channels(const Path& file, std::size_t channels, bool lie_apart) {
  return std::cmp_equal(peek_nifti(file).channels, channels) ||
         (channels == 3 && !lie_apart && may_be_in_colour(file));
}

bool has_channel_suffixes(const FilesByName& files, int channels) {
  std::map<std::string, int> counts;
  for (const auto& [stem, file] : files) {
    const auto name = without_channel(stem);
    if (!name) return false;
    ++counts[*name];
  }
  const Path& first = files.begin()->second;
  if (channels > 1 && (channels != 3 || !may_be_in_colour(first)))
    return peek_nifti(first).channels <= 1;
  if (channels == 3 && files.size() <= 3 && counts.size() == 1 && !is_in_colour(first) &&
      files.begin()->first.ends_with(channel_suffix(0)))
    return true;
  const bool all_start_at_zero = std::ranges::all_of(
      counts, [&](const auto& entry) { return files.contains(entry.first + channel_suffix(0)); });
  return all_start_at_zero && (counts.size() > 1 || files.size() == 1);
}

}  // namespace voxtrain
