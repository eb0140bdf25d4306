// A SEG has frames only where something is drawn: one for each segment there, or as a label map one
// for them all.
#include <utility>

#include "contour_files.hpp"

namespace voxtrain::dicom {
namespace {

class Segmentation final : public Contours {
 public:
  Segmentation(const gdcm::File& content, const Path& source) {
    const gdcm::DataSet& tags = content.GetDataSet();
    const std::string type = text_in(tags, Tag::segmentation_type);
    is_label_map_ = type == "LABELMAP";
    if (type == "FRACTIONAL")
      least_inside_ = std::max((short_in(tags, Tag::most_fraction) + 1) / 2, 1);
    if (!is_label_map_ && type != "FRACTIONAL" && type != "BINARY") fail_as_damaged(source);
    description = text_in(tags, Tag::image_comments);
    frame_of_reference = text_in(tags, Tag::frame_of_reference);
    for (const gdcm::DataSet& each : items_in(tags, Tag::referenced_series))
      series.push_back(text_in(each, Tag::series_uid));
    for (const gdcm::DataSet& segment : items_in(tags, Tag::segments)) {
      const int number = short_in(segment, Tag::segment_number);
      if (std::ranges::count(structures, number, &Drawn::number) > 0) fail_as_damaged(source);
      const bool is_background =
          is_label_map_ && (number == 0 || number == short_in(tags, Tag::padding_value));
      if (!is_background)
        structures.push_back({structure_name(segment, Tag::segment_label, number), number, true});
    }
    const Frames frames(tags, source);
    if (!frames.have_own_groups()) fail_as_damaged(source);
    place_frames(tags, frames, source);
    take_pixels(content, source);
    for (std::size_t frame = 0; frame < positions_.size(); ++frame)
      note_contents(frame, short_in(tags, Tag::padding_value), source);
  }

  void fill(std::size_t which, const ScanPlace& scan,
            const std::function<void(std::int64_t)>& mark) const override {
    const int number = structures[which].number;
    for (std::size_t frame = 0; frame < positions_.size(); ++frame) {
      if (!is_label_map_ && segments_[frame] != number) continue;
      Grid own = plane_;
      own.origin = positions_[frame];
      const Point& normal = plane_.steps[0];
      const Slab slab = slab_around(dot(own.origin, normal), normal, gap_, *this, scan);
      const std::array corners{own.point_at({0, -1, -1}), own.point_at({0, -1, own.extent[2]}),
                               own.point_at({0, own.extent[1], -1}),
                               own.point_at({0, own.extent[1], own.extent[2]})};
      const Box box = box_around(corners, slab, scan.grid).value_or(Box());
      for_each_position(box.extent, [&](Extent at) {
        for (int axis = 0; axis < 3; ++axis) at[axis] += box.start[axis];
        const Point point = scan.grid.point_at(at);
        if (!slab.holds(point)) return;
        const Point place = own.position_of(point);
        const Extent pixel{0, static_cast<int>(std::lround(place[1])),
                           static_cast<int>(std::lround(place[2]))};
        if (!contains(own.extent, pixel)) return;
        const int value = value_at(frame, offset_of(pixel, own.extent));
        if (is_label_map_ ? value == number : value >= least_inside_)
          mark(offset_of(at, scan.grid.extent));
      });
    }
  }

  [[nodiscard]] Doubts doubts(const ScanPlace& scan) const override {
    Doubts found;
    if (has_fractions_)
      found.push_back(doubt_about(file, Doubt::odd_contours,
                                  "is fractional; what is at least half inside a segment counts"));
    if (grid && !is_drawn_on(*this, scan) &&
        !to_standard(*grid).apply(*grid).is_on_lattice_of(scan.grid))
      found.push_back(
          doubt_about(file, Doubt::odd_contours,
                      "lies on other voxels than its scan, each of which takes the nearest"));
    return found;
  }

 private:
  void place_frames(const gdcm::DataSet& tags, const Frames& frames, const Path& source) {
    Slice first{.rows = short_in(tags, Tag::rows), .columns = short_in(tags, Tag::columns)};
    std::vector<double> levels;
    for (Slice slice = first; slice.frame < frames.count(); ++slice.frame) {
      require(place_frame(slice, frames), source.string(),
              ": has frames without a place in the patient; export it again for a volume");
      if (slice.frame == 0) first = slice;
      require(length(slice.along_row - first.along_row) +
                      length(slice.down_column - first.down_column) <=
                  1e-3 * length(first.along_row),
              source.string(),
              ": has frames that are not parallel; export each orientation on its own");
      if (!(length(slice.position) < 1e6)) fail_as_damaged(source);
      positions_.push_back(slice.position);
      levels.push_back(dot(slice.position, first.normal()));
      const std::vector<gdcm::DataSet> identities =
          frames.items(slice.frame, Tag::segment_identification);
      segments_.push_back(
          identities.empty() ? 0 : short_in(identities.front(), Tag::referenced_segment));
    }
    plane_ = {
        {1, first.rows, first.columns}, {}, {first.normal(), first.down_column, first.along_row}};
    if (voxels(plane_.extent) == 0 || !plane_.is_sound() ||
        !(std::ranges::max(plane_.spacing()) < 1e3) || !(std::ranges::min(plane_.spacing()) > 1e-6))
      fail_as_damaged(source);
    // Frames may be missing, so their gaps can only be too large.
    std::vector<double> told = frames.numbers(0, Tag::pixel_measures, Tag::slice_spacing);
    if (told.empty()) told = frames.numbers(0, Tag::pixel_measures, Tag::slice_thickness);
    const double said =
        !told.empty() && std::abs(told.front()) > 1e-3 && std::abs(told.front()) < 1e3
            ? std::abs(told.front())
            : 0;
    const double least = least_gap(levels).value_or(said > 0 ? said : 1);
    const double slices = said > 0 ? std::round(least / said) : 1;
    gap_ = slices > 1 && std::abs(least / said - slices) < 0.05 ? least / slices : least;

    const auto [lowest, highest] = std::ranges::minmax_element(levels);
    const Point& start = positions_[lowest - levels.begin()];
    const double steps = std::round((*highest - *lowest) / gap_);
    const Point step = steps > 0 ? 1 / steps * (positions_[highest - levels.begin()] - start)
                                 : gap_ * first.normal();
    grid = {shape_from({first.columns, first.rows, static_cast<std::int64_t>(steps) + 1},
                       source.string())
                .extent,
            start,
            {step, first.down_column, first.along_row}};
  }

  void take_pixels(const gdcm::File& content, const Path& source) {
    bits_ = short_in(content.GetDataSet(), Tag::bits_allocated);
    if (bits_ != 1 && bits_ != 8 && bits_ != 16) fail_as_damaged(source);
    if (content.GetHeader().GetDataSetTransferSyntax().IsEncapsulated()) {
      Pixels pixels = bits_ > 1 ? read_pixels(source) : Pixels{.channels = 0};
      require(pixels.channels == 1, source.string(),
              ": is compressed in a way that is not read; export it uncompressed");
      pixels_ = std::move(pixels.bytes);
    } else {
      pixels_ = values_in<std::byte>(content.GetDataSet(), Tag::pixel_data);
    }
    const std::int64_t bytes = divide_up(std::ssize(positions_) * voxels(plane_.extent) * bits_, 8);
    if (std::ssize(pixels_) < bytes || std::ssize(pixels_) > bytes + 3) fail_as_damaged(source);
  }

  /// Single bits run on from frame to frame.
  [[nodiscard]] int value_at(std::size_t frame, std::int64_t pixel) const {
    const std::size_t index = frame * voxels(plane_.extent) + pixel;
    if (bits_ == 1)
      return static_cast<int>(std::to_integer<unsigned>(pixels_[index / 8]) >> index % 8 & 1U);
    return bits_ == 8 ? std::to_integer<int>(pixels_[index])
                      : load_value<std::uint16_t>(&pixels_[2 * index], false);
  }

  void note_contents(std::size_t frame, int padding, const Path& source) {
    for (std::int64_t pixel = 0, last = 0; pixel < voxels(plane_.extent); ++pixel) {
      const int value = value_at(frame, pixel);
      if (value == 0 || value == std::exchange(last, value) || (is_label_map_ && value == padding))
        continue;
      const auto owner =
          std::ranges::find(structures, is_label_map_ ? value : segments_[frame], &Drawn::number);
      require(owner != structures.end(), source.string(),
              ": has pixels of a segment that it does not describe; export it again");
      owner->is_blank = false;
      has_fractions_ = has_fractions_ || (!is_label_map_ && value < 2 * least_inside_ - 2);
    }
  }

  bool is_label_map_ = false;
  bool has_fractions_ = false;
  int least_inside_ = 1;
  int bits_ = 1;
  Grid plane_;  ///< of any frame, but for its origin
  double gap_ = 1;
  std::vector<Point> positions_;
  std::vector<int> segments_;
  Bytes pixels_;
};

}  // namespace

std::unique_ptr<Contours> read_seg(const gdcm::File& content, const Path& file) {
  return std::make_unique<Segmentation>(content, file);
}

}  // namespace voxtrain::dicom
