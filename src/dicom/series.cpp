#include "voxtrain/dicom/series.hpp"

#include <numeric>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

using dicom::Slice;
using dicom::Stack;

/// Keeps the file that it decoded last.
class SliceReader {
 public:
  SliceReader(Path path, bool for_suv) : path_(std::move(path)), for_suv_(for_suv) {}

  /// The stack's real values as they lie in their slices: one volume, or three for colours.
  std::vector<Volume<float>> read(const Stack& stack) {
    const Extent extent{static_cast<int>(stack.size()), stack.front().rows, stack.front().columns};
    // File by file, so that each is decoded once.
    std::vector<int> order(stack.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int z) -> const Path& { return stack[z].file; });
    std::vector<Volume<float>> colours;
    for (const int z : order) {
      decode(stack[z].file);
      while (z == order.front() && std::ssize(colours) < pixels_.channels)
        colours.emplace_back(extent);
      require(std::ssize(colours) == pixels_.channels, path_.string(),
              ": has both grey and coloured slices; export the series again");
      for (int colour = 0; colour < pixels_.channels; ++colour)
        copy_slice(stack[z], colour, colours[colour], z);
    }
    // A palette of greys makes one channel.
    if (colours.size() == 3 && colours[0].values == colours[1].values &&
        colours[0].values == colours[2].values)
      colours.resize(1);
    return colours;
  }

  [[nodiscard]] std::string_view type() const { return pixels_.type->name; }
  [[nodiscard]] std::string units() const { return pixels_.scales.front().units.shown(); }

  dicom::Remarks remarks;

 private:
  void decode(const Path& file) {
    if (decoded_ == file) return;
    pixels_ = dicom::read_pixels(file, for_suv_);
    remarks.merge(pixels_.remarks);
    decoded_ = file;
  }

  void copy_slice(const Slice& slice, int colour, Volume<float>& volume, int z) {
    const int across = slice.tiles_across;
    const Extent image{1, across * slice.rows, across * slice.columns};
    frame_.resize(voxels(image));
    pixels_.real_values(slice.frame, colour, frame_);
    const Box tile{{0, slice.tile / across * slice.rows, slice.tile % across * slice.columns},
                   {1, slice.rows, slice.columns}};
    copy_box(frame_.data(), image, tile, volume.values.data(), volume.extent, {z, 0, 0});
  }

  Path path_;
  bool for_suv_;
  Path decoded_;
  dicom::Pixels pixels_;
  std::vector<float> frame_;
};

SourceSeries source_of(const Stack& stack) {
  const Slice& first = stack.front();
  SourceSeries series{first.series,    first.rows,        first.columns,
                      first.along_row, first.down_column, first.normal()};
  for (const Slice& slice : stack)
    series.images.push_back({slice.file, slice.sop_class, slice.instance,
                             slice.frames > 1 ? slice.frame + 1 : 0, slice.position});
  return series;
}

}  // namespace

Scan read_dicom(const Path& path, const ScanOptions& options) {
  if (std::filesystem::is_regular_file(path) && dicom::read_header(path).is_picture)
    return dicom::read_picture(path, options);
  if (const auto files =
          std::filesystem::is_directory(path) ? list_folder(path) : std::vector<Path>();
      files.size() == 1 && is_dicom_picture(files.front()))
    return dicom::read_picture(files.front(), options);
  Doubts doubts;
  const std::vector<Stack> stacks =
      dicom::sort_into_channels(dicom::find_stack(path, options.series, doubts), path, doubts);
  const dicom::Layout layout = dicom::layout_of(stacks.front(), path, doubts);
  const Extent& extent = layout.grid.extent;
  shape_from({extent[2], extent[1], extent[0], std::ssize(stacks)}, path.string());
  check_memory(static_cast<double>((stacks.size() + 1) * sizeof(float)) *
                   static_cast<double>(voxels(extent)),
               path.string(), "reading it");

  Scan scan(NiftiSpace::of(layout.grid), "", path.string());
  SliceReader reader(path, options.as_suv);
  std::vector<Volume<float>> values;
  std::vector<const Stack*> sources;
  for (const Stack& stack : stacks) {
    std::ranges::move(reader.read(stack), std::back_inserter(values));
    sources.resize(values.size(), &stack);
  }
  if (options.as_suv) dicom::convert_to_suv(values, stacks, path, doubts);
  for (std::size_t i = 0; i < values.size(); ++i) {
    Volume<float> slices = std::move(values[i]);
    scan.add(layout.is_regular ? std::move(slices)
                               : dicom::resample_stack(slices, *sources[i], layout.grid));
    scan.series.push_back(source_of(*sources[i]));
  }
  const Slice& first = stacks.front().front();
  scan.tilted = layout.tilted;
  scan.frame_of_reference = first.frame_of_reference;
  scan.voxel_type = reader.type();
  scan.modality = first.modality;
  scan.units = options.as_suv ? "SUV" : reader.units();
  scan.doubts = std::move(doubts);
  for (const auto& [kind, remark] : reader.remarks)
    scan.doubts.push_back(doubt_about(path, kind, remark));
  return scan;
}

}  // namespace voxtrain
