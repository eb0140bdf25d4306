// Which files of a folder belong to which series. An export may have all its patients in one
// folder, whose headers must then be read once, and not once a patient.
#include <algorithm>
#include <map>
#include <mutex>

#include "dicom.hpp"
#include "tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::dicom {
namespace {

constexpr std::string_view cell_start = "series=";

/// A file that is cut short may still say whose it is.
std::optional<std::string> series_of(const Path& file) try {
  try {
    const Header header = read_header(file);
    if (header.kind <= Header::Kind::remnant) return std::nullopt;
    return header.series;
  } catch (const Error&) {
    const std::string series = text_in(read_tags(file), Tag::series_uid);
    return series.empty() ? std::nullopt : std::optional(series);
  }
} catch (const std::exception&) {
  return std::nullopt;
}

std::ptrdiff_t common_start(const Path& a, const Path& b) {
  return std::ranges::mismatch(a.native(), b.native()).in1 - a.native().begin();
}

struct Catalogue {
  Catalogue(const Path& folder, int depth) {
    any_file(folder, depth, [&](const Path& file) {
      files.push_back(file);
      return false;
    });
    std::map<std::size_t, std::string> marks;
    std::vector<std::size_t> unclaimed;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const std::optional<std::string> series = series_of(files[i]);
      if (!series) unclaimed.push_back(i);
      if (series && !series->empty()) by_mark[marks[i] = mark_of(*series)].push_back(i);
    }
    // What does not say whose it is goes with the neighbour whose name is nearest to its own.
    for (const std::size_t i : marks.empty() ? std::vector<std::size_t>() : unclaimed) {
      const auto after = marks.upper_bound(i);
      const std::array neighbours{after == marks.begin() ? after : std::prev(after),
                                  after == marks.end() ? std::prev(after) : after};
      const auto nearness = [&](const auto& other) {
        return common_start(files[i], files[other->first]);
      };
      for (const auto& neighbour : neighbours) {
        std::vector<std::size_t>& own = by_mark[neighbour->second];
        if (nearness(neighbour) == std::max(nearness(neighbours[0]), nearness(neighbours[1])) &&
            own.back() != i)
          own.push_back(i);
      }
    }
  }

  std::vector<Path> files;
  std::map<std::string, std::vector<std::size_t>> by_mark;
};

std::shared_ptr<const Catalogue> catalogue_of(const Path& folder, int depth) {
  // A small folder is soon read again, and may have changed within a tick of its clock.
  constexpr std::size_t worth_keeping = 100;
  static std::mutex mutex;
  static std::map<std::tuple<Path, int, std::filesystem::file_time_type>,
                  std::shared_ptr<const Catalogue>>
      kept;
  const std::scoped_lock lock(mutex);
  const std::tuple key(folder, depth, std::filesystem::last_write_time(folder));
  if (const auto found = kept.find(key); found != kept.end()) return found->second;
  auto made = std::make_shared<const Catalogue>(folder, depth);
  if (made->files.size() >= worth_keeping && made->by_mark.size() > 1) kept.emplace(key, made);
  return made;
}

}  // namespace

bool any_file(const Path& folder, int depth, const std::function<bool(const Path&)>& visit) {
  return std::ranges::any_of(list_folder(folder), [&](const Path& entry) {
    if (!std::filesystem::is_directory(entry))
      return std::filesystem::is_regular_file(entry) && visit(entry);
    return depth > 0 && any_file(entry, depth - 1, visit);
  });
}

std::string mark_of(const std::string& uid) {
  return concat(std::hex, std::setfill('0'), std::setw(12), Random(0).fork(uid).bits() >> 16U);
}

Path cell_for(const Path& folder, const std::string& series) {
  return folder / concat(cell_start, mark_of(series));
}

std::optional<std::string> mark_in(const Path& cell) {
  const std::string name = cell.filename();
  if (!name.starts_with(cell_start) || std::filesystem::exists(cell)) return std::nullopt;
  return name.substr(cell_start.size());
}

std::vector<Path> files_of_series(const Path& folder, int depth, const std::string& mark) {
  const auto catalogue = catalogue_of(folder, depth);
  const auto found = catalogue->by_mark.find(mark);
  std::vector<Path> files;
  if (found == catalogue->by_mark.end()) return files;
  for (const std::size_t i : found->second) files.push_back(catalogue->files[i]);
  std::ranges::sort(files);
  return files;
}

}  // namespace voxtrain::dicom
