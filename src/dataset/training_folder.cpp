// The layout of the Decathlon and of nnU-Net.
#include <algorithm>
#include <set>

#include "channel_files.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {
namespace {

void pair_files(const Path& folder, Dataset& dataset) {
  FilesByName images = find_volumes(folder / "imagesTr", dataset.doubts, &dataset);
  drop_predictions(images, folder / "imagesTr", dataset.doubts);
  FilesByName masks;
  const auto has_image = [&](const std::string& name) {
    return images.contains(name) || images.contains(name + channel_suffix(0));
  };
  const auto listed = find_masks(folder / "labelsTr", dataset.doubts, &dataset);
  for (const auto& [stem, file] : listed) {
    const std::string bare = stem.substr(0, stem.rfind(".seg"));  // as 3D Slicer names them
    masks[stem == bare + ".seg" && !has_image(stem) && !listed.contains(bare) ? bare : stem] = file;
  }
  std::set<std::string> ambiguous;
  for (const std::string& problem : dataset.problems)
    ambiguous.insert(problem.substr(0, problem.find(": ")));
  const std::size_t channels = dataset.channels.size();
  const bool lie_apart = has_second_channels(images);
  for (const auto& [name, mask] : masks) {
    std::vector<Path> files;
    if (auto whole = images.extract(name)) {
      files = {whole.mapped()};
      if (!masks.contains(name + channel_suffix(0)) && !take_channels(images, name).empty()) {
        dataset.problems.push_back(concat(name, ": ", files.front().string(), " and ", name,
                                          channel_suffix(0),
                                          " could each be its image; remove one of them"));
        continue;
      }
    } else if (files = take_channels(images, name);
               files.size() != channels &&
               !(files.size() == 1 && has_all_channels(files.front(), channels, lie_apart))) {
      dataset.problems.push_back(
          files.size() < channels
              ? concat(name, ": ", (folder / "imagesTr" / name).string(),
                       channel_suffix(files.size()),
                       dataset.file_ending.empty() ? ".nii.gz" : dataset.file_ending,
                       " is missing; add it, or remove the case's other files")
              : concat(name, ": has ", files.size(), " channel files, but dataset.json names ",
                       channels, "; correct one or the other"));
      for (std::size_t channel = 0; channel < 100; ++channel)
        images.erase(name + channel_suffix(channel));
      continue;
    }
    if (!ambiguous.contains(name) && !ambiguous.contains(without_channel(name).value_or(name)))
      dataset.cases.push_back({name, files, mask});
  }
  FilesByName unpaired;
  for (const auto& [stem, file] : images)
    unpaired.emplace(without_channel(stem).value_or(stem), file);
  for (const auto& [name, file] : unpaired) {
    dataset.problems.push_back(
        concat(name, ": ", file.string(),
               " has no mask in labelsTr; add one, or move the image out of imagesTr"));
  }
}

void warn_of_unlisted(const Path& folder, Dataset& dataset) {
  if (!std::filesystem::is_directory(folder / "imagesTr")) return;
  std::set<Path> listed;
  for (const CaseFiles& files : dataset.cases) {
    for (const Path& image : files.images) listed.insert(image.filename());
  }
  std::vector<std::string> unlisted;
  for (const Path& file : list_folder(folder / "imagesTr")) {
    if (scan_stem(file) && !is_nifti_voxel_file(file) && !listed.contains(file.filename()))
      unlisted.push_back(file.filename());
  }
  warn_of_unread(folder / "imagesTr", unlisted, "dataset.json does not list them", dataset.doubts);
}

}  // namespace

void find_training_cases(const Path& folder, Dataset& dataset) {
  // nnU-Net's first version lists its cases without their channel suffixes.
  const auto is_there = [](const CaseFiles& files) {
    return std::filesystem::exists(files.images.front());
  };
  if (std::ranges::any_of(dataset.cases, is_there)) return warn_of_unlisted(folder, dataset);
  dataset.cases.clear();
  pair_files(folder, dataset);
}

}  // namespace voxtrain
