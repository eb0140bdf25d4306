#include "dicom.hpp"
#include "dicom_tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/table.hpp"
#include "voxtrain/image/archive.hpp"
#include "voxtrain/image/contours.hpp"

namespace voxtrain {
namespace {

std::string patient_of(const Path& file) {
  using dicom::Tag;
  const gdcm::DataSet tags = dicom::read_tags(file);
  for (const Tag tag : {Tag::patient_id, Tag::patient_name, Tag::study_uid}) {
    if (const std::string text = dicom::text_in(tags, tag); !text.empty())
      return text + '\\' + dicom::text_in(tags, Tag::patient_id_issuer);
  }
  return file.parent_path();
}

int serial_of(const std::string& key, std::map<std::string, int>& known) {
  return known.try_emplace(key, static_cast<int>(known.size()) + 1).first->second;
}

/// The deepest folder that has all its files.
Path folder_of(const dicom::Stack& stack) {
  Path folder = stack.front().file.parent_path();
  for (const dicom::Slice& slice : stack) {
    while (std::ranges::mismatch(folder, slice.file).in1 != folder.end())
      folder = folder.parent_path();
  }
  return folder;
}

}  // namespace

std::vector<ExportedSeries> list_export(const Path& folder, Warnings& warnings) {
  const auto [volumes, contour_files] = dicom::find_holdings(folder, warnings);
  std::map<Path, int> volumes_under;
  for (const dicom::Stack& stack : volumes) {
    for (Path above = folder_of(stack); above.has_relative_path(); above = above.parent_path())
      ++volumes_under[above];
  }
  std::vector<ExportedSeries> all;
  std::map<std::string, int> patients;
  std::map<std::string, int> frames;
  std::multimap<std::string, std::size_t> by_frame;
  for (const dicom::Stack& stack : volumes) {
    const dicom::Slice& first = stack.front();
    const Path own = folder_of(stack);
    const std::string patient = patient_of(first.file);
    const std::string frame =
        first.frame_of_reference.empty() ? first.series : first.frame_of_reference;
    by_frame.emplace(first.frame_of_reference, all.size());
    all.push_back({volumes_under[own] == 1 ? own : first.file, serial_of(patient, patients),
                   serial_of(patient + frame, frames), first.modality, first.series_number,
                   name_as_utf8(first.description), stack.size()});
  }
  for (const Path& file : contour_files) {
    try {
      const auto contours = read_contours(file);
      std::vector<std::string> names(contours->structures.size());
      std::ranges::transform(contours->structures, names.begin(), &Drawn::name);
      const int patient = serial_of(patient_of(file), patients);
      int owners = 0;
      for (auto [entry, end] = by_frame.equal_range(contours->frame_of_reference); entry != end;
           ++entry) {
        const bool is_drawn_on_it =
            std::ranges::count(contours->series, volumes[entry->second].front().series) > 0;
        if (!is_drawn_on_it && (entry->first.empty() || all[entry->second].patient != patient))
          continue;
        all[entry->second].contours.push_back({file, names, is_drawn_on_it});
        ++owners;
      }
      if (owners == 0) warnings.push_back(file.string() + ": is drawn on no scan that is here");
    } catch (const Error& error) {
      warnings.emplace_back(error.what());
    }
  }
  return all;
}

std::string series_mark(const Path& folder) {
  Random mark(0);
  for (const Path& file : list_folder(folder)) {
    if (std::filesystem::is_directory(file)) continue;
    if (const dicom::Header header = dicom::read_header(file); !header.slices.empty()) {
      mark = mark.fork(header.series);
      break;
    }
  }
  return zero_padded(static_cast<std::int64_t>(mark.bits() % 1'000'000), 6);
}

}  // namespace voxtrain
