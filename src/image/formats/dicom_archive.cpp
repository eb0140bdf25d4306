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

/// Some anonymisers give all scans one UID. Folders that repeat each other's slices stay apart.
std::vector<dicom::Stack> parted(const std::vector<dicom::Stack>& stacks) {
  std::vector<dicom::Stack> volumes;
  for (const dicom::Stack& stack : stacks) {
    std::map<Path, dicom::Stack> by_folder;
    std::map<std::string, Path> first_with;
    bool repeats = false;
    for (const dicom::Slice& slice : stack) {
      const Path folder = slice.file.parent_path();
      const std::string place = join(slice.position, " ") + join(slice.order, " ");
      by_folder[folder].push_back(slice);
      repeats = first_with.emplace(place, folder).first->second != folder || repeats;
    }
    if (!repeats) by_folder = {{Path(), stack}};
    for (auto& [folder, part] : by_folder) volumes.push_back(std::move(part));
  }
  return volumes;
}

}  // namespace

std::vector<ExportedSeries> list_export(const Path& folder, std::string_view own_stamp,
                                        Doubts& doubts) {
  const auto [stacks, contour_files] = dicom::find_holdings(folder, doubts);
  const std::vector<dicom::Stack> volumes = parted(stacks);
  std::map<Path, int> volumes_under;
  for (const dicom::Stack& stack : volumes) {
    std::set<Path> holders;
    for (const dicom::Slice& slice : stack) {
      Path above = slice.file.parent_path();
      while (above.has_relative_path() && holders.insert(above).second) above = above.parent_path();
    }
    for (const Path& holder : holders) ++volumes_under[holder];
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
    ExportedSeries& series = all.back();
    series.mark = dicom::mark_of(std::ranges::min(stack, {}, &dicom::Slice::series).series);
    series.patient_id = patient;
    for (const dicom::Slice& slice : stack) series.folders.insert(slice.file.parent_path());
    if (series.path != own && series.folders.size() > 1)
      series.path = dicom::cell_for(own, first.series);
  }
  for (const Path& file : contour_files) {
    try {
      const auto contours = read_contours(file);
      if (contours->description.starts_with(own_stamp)) {
        doubts.push_back(doubt_about(file, Doubt::own_prediction,
                                     "is a prediction of voxtrain's, and is left out"));
        continue;
      }
      const std::string mark =
          dicom::mark_of(dicom::text_in(dicom::read_tags(file), dicom::Tag::instance_uid));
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
        all[entry->second].contours.push_back({file, names, is_drawn_on_it, mark});
        ++owners;
      }
      if (owners == 0)
        doubts.push_back(
            doubt_about(file, Doubt::unread_files, "is drawn on no scan that is here"));
    } catch (const Error& error) {
      doubts.push_back(doubt_of({}, Doubt::unread_files, error.what()));
    }
  }
  return all;
}

bool names_a_series(const Path& path) { return dicom::mark_in(path).has_value(); }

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
