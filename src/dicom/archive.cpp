#include "voxtrain/dicom/archive.hpp"
#include "dicom.hpp"
#include "tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/dicom/contours.hpp"
#include "voxtrain/dicom/series.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

std::string patient_of(const gdcm::DataSet& tags, const Path& file) {
  using dicom::Tag;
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

bool has_repeating_folders(const dicom::Stack& stack) {
  std::map<std::pair<Point, dicom::Traits::Values>, Path> first_with;
  return std::ranges::any_of(stack, [&](const dicom::Slice& slice) {
    dicom::Traits::Values traits = slice.traits;
    traits[dicom::Traits::acquisition_time] = 0;  // which differs between any two scans
    const Path folder = slice.file.parent_path();
    return first_with.try_emplace({slice.position, traits}, folder).first->second != folder;
  });
}

/// Some anonymisers give all scans one UID. Folders that repeat each other's slices stay apart.
std::vector<dicom::Stack> parted(std::vector<dicom::Stack> stacks) {
  std::vector<dicom::Stack> volumes;
  for (dicom::Stack& stack : stacks) {
    if (!has_repeating_folders(stack)) {
      volumes.push_back(std::move(stack));
      continue;
    }
    std::map<Path, dicom::Stack> by_folder;
    for (dicom::Slice& slice : stack) {
      dicom::Stack& part = by_folder[slice.file.parent_path()];
      part.push_back(std::move(slice));
    }
    for (auto& [folder, part] : by_folder) volumes.push_back(std::move(part));
  }
  return volumes;
}

/// It is marked by its own UID, since a series may have several views.
ExportedSeries exported_picture(const Path& file, const gdcm::DataSet& tags) {
  using dicom::Tag;
  return {.path = file,
          .modality = abridged(dicom::text_in(tags, Tag::modality), 16),
          .number = dicom::text_in(tags, Tag::series_number),
          .description = name_as_utf8(dicom::text_in(tags, Tag::series_description)),
          .slices = 1,
          .mark = dicom::mark_of(dicom::text_in(tags, Tag::instance_uid)),
          .patient_id = patient_of(tags, file),
          .folders = {file.parent_path()},
          .is_picture = true};
}

/// The UIDs of the images that a SEG was drawn on.
std::set<std::string> images_under(const gdcm::DataSet& contours) {
  using dicom::Tag;
  std::set<std::string> images;
  for (const gdcm::DataSet& series : dicom::items_in(contours, Tag::referenced_series)) {
    for (const gdcm::DataSet& image : dicom::items_in(series, Tag::referenced_instances))
      images.insert(dicom::text_in(image, Tag::referenced_instance));
  }
  return images;
}

}  // namespace

std::vector<ExportedSeries> list_export(const Path& folder,
                                        std::optional<std::string_view> own_stamp, Doubts& doubts) {
  dicom::Holdings holdings = dicom::find_holdings(folder, doubts);
  const std::vector<dicom::Stack> volumes = parted(std::move(holdings.volumes));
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
    const std::string patient = patient_of(dicom::read_tags(first.file), first.file);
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
  std::map<std::string, std::size_t> by_image;
  for (const Path& file : holdings.pictures) {
    const gdcm::DataSet tags = dicom::read_tags(file);
    by_image.emplace(dicom::text_in(tags, dicom::Tag::instance_uid), all.size());
    ExportedSeries& picture = all.emplace_back(exported_picture(file, tags));
    picture.patient = serial_of(picture.patient_id, patients);
    picture.frame_of_reference = serial_of(file.string(), frames);
  }
  if (!own_stamp) return all;
  for (const Path& file : holdings.contours) {
    try {
      const auto contours = read_contours(file);
      if (contours->description.starts_with(*own_stamp)) {
        doubts.push_back(doubt_about(file, Doubt::own_prediction,
                                     "is a prediction of voxtrain's, and is left out"));
        continue;
      }
      const gdcm::DataSet tags = dicom::read_tags(file);
      const std::string mark = dicom::mark_of(dicom::text_in(tags, dicom::Tag::instance_uid));
      std::vector<std::string> names(contours->structures.size());
      std::ranges::transform(contours->structures, names.begin(), &Drawn::name);
      const int patient = serial_of(patient_of(tags, file), patients);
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
      for (const std::string& image : images_under(tags)) {
        if (!by_image.contains(image)) continue;
        all[by_image.at(image)].contours.push_back({file, names, true, mark});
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

bool holds_dicom_pictures(const Path& folder) {
  return dicom::any_file(folder, dicom::deepest_folder, is_dicom_picture);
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
