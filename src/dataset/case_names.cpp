#include "voxtrain/dataset/case_names.hpp"

#include <algorithm>

#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "voxtrain/dicom/series.hpp"

namespace voxtrain {

Path path_from(std::string text, const Path& folder) {
  std::ranges::replace(text, '\\', '/');
  // ".." is left alone, since it may follow a link.
  Path path = folder;
  for (const Path& part : Path(trimmed(text))) {
    if (part != "." && !part.empty()) path /= part;
  }
  return path;
}

bool is_case_name(const std::string& name) {
  constexpr std::size_t longest = 230;  // with its endings, within a file name's 255 bytes
  return !name.empty() && !name.starts_with('.') && name.size() <= longest &&
         name.find_first_of(std::string("/\0", 2)) == std::string::npos;
}

std::optional<std::string> case_stem(const Path& file) {
  const auto array = ArrayName::of(file);
  if (!array) return scan_stem(file) ? scan_stem(file) : picture_stem(file);
  // Padded, so that cases in the order of their names are in that of the file.
  return array->file.stem().string() +
         (array->entry ? '_' + zero_padded(static_cast<std::int64_t>(*array->entry), 6) : "");
}

std::string series_case_name(const Path& folder) {
  const std::string name =
      path_from(std::filesystem::absolute(folder).lexically_normal(), {}).filename();
  constexpr std::array common{"image",  "images", "img",      "dicom",
                              "dicoms", "dcm",    "dicomobj", "files"};
  const bool is_common = std::ranges::count(common, lower_case(name)) > 0 && is_one_series(folder);
  return is_common ? concat(name, '-', series_mark(folder)) : name;
}

bool is_one_series(const Path& input) {
  return std::filesystem::is_directory(input) &&
         std::ranges::any_of(list_folder(input), [](const Path& entry) {
           return !std::filesystem::is_directory(entry) && holds_dicom(entry);
         });
}

}  // namespace voxtrain
