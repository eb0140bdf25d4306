// A SEG has frames only where something is drawn: one for each segment there, or as a label map one
// for them all. A frame has a place in the patient, or else lies on the pixels of an image that it
// names (PS3.3, A.51.5.1).
#include <map>
#include <utility>

#include "contour_files.hpp"

namespace voxtrain::dicom {
namespace {

struct SegFrame {
  std::optional<Point> position;
  int segment = 0;
  std::string image;
  int image_frame = 0;
  std::map<int, std::pair<int, int>> rows;  ///< the first and the last that have each segment
};

/// Where the frames lie for one scan.
struct FramePlaces {
  Grid plane;                                 ///< of any frame, but for its origin
  std::vector<std::optional<Point>> origins;  ///< none for a frame of another image
  std::vector<double> levels;                 ///< each once
  std::vector<Reach> reaches;                 ///< by level
};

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
    for (const gdcm::DataSet& each : items_in(tags, Tag::referenced_series)) {
      series.push_back(text_in(each, Tag::series_uid));
      const std::vector<gdcm::DataSet> images = items_in(each, Tag::referenced_instances);
      images_.add(images);
      for (const gdcm::DataSet& image : images)
        named_images_.insert(text_in(image, Tag::referenced_instance));
    }
    for (const gdcm::DataSet& segment : items_in(tags, Tag::segments)) {
      const int number = short_in(segment, Tag::segment_number);
      if (std::ranges::count(structures, number, &Drawn::number) > 0) fail_as_damaged(source);
      if (is_label_map_ && (number == 0 || number == short_in(tags, Tag::padding_value))) continue;
      structures.push_back(structure_from(segment, Tag::segment_label, number, tags));
      structures.back().is_blank = true;
    }
    const Frames frames(tags, source);
    // What a single frame has, it may share.
    if (!frames.have_own_groups() &&
        (frames.count() > 1 || !tags.FindDataElement(gdcm_tag(Tag::shared_groups))))
      fail_as_damaged(source);
    read_frames(tags, frames, source);
    take_pixels(content, source);
    for (std::size_t frame = 0; frame < frames_.size(); ++frame)
      note_contents(frame, short_in(tags, Tag::padding_value), source);
  }

  void fill(std::size_t which, const ScanPlace& scan,
            const std::function<void(std::int64_t)>& mark) const override {
    const int number = structures[which].number;
    const FramePlaces places = places_on(scan);
    const Point& normal = places.plane.steps[0];
    for (std::size_t frame = 0; frame < frames_.size(); ++frame) {
      const std::optional<Point>& origin = places.origins[frame];
      const auto rows = frames_[frame].rows.find(number);
      if (!origin || rows == frames_[frame].rows.end()) continue;
      const auto [top, bottom] = rows->second;
      Grid own = places.plane;
      own.origin = *origin;
      const Reach& reach = places.reaches[index_among(places.levels, dot(own.origin, normal))];
      const Slab slab{normal, reach.low, reach.high};
      const std::array corners{
          own.point_at({0, top - 1, -1}), own.point_at({0, top - 1, own.extent[2]}),
          own.point_at({0, bottom + 1, -1}), own.point_at({0, bottom + 1, own.extent[2]})};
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

  [[nodiscard]] Doubts doubts(std::span<const std::size_t> /*used*/,
                              const ScanPlace& scan) const override {
    Doubts found;
    if (has_fractions_)
      found.push_back(doubt_about(file, Doubt::odd_contours,
                                  "is fractional; what is at least half inside a segment counts"));
    if (!goes_by_pixels(scan) && grid && !is_drawn_on(*this, scan) &&
        !to_standard(*grid).apply(*grid).is_on_lattice_of(scan.grid))
      found.push_back(
          doubt_about(file, Doubt::odd_contours,
                      "lies on other voxels than its scan, each of which takes the nearest"));
    if (std::ranges::count(places_on(scan).reaches, Between::perhaps_nothing, &Reach::above) > 0)
      found.push_back(
          doubt_about(file, Doubt::odd_contours,
                      "may lack frames; each is taken to reach halfway to the next, and "
                      "the series that it was drawn on would settle it"));
    return found;
  }

 private:
  /// Of a level that `distinct_levels` was given.
  static std::size_t index_among(const std::vector<double>& levels, double level) {
    return std::max<std::ptrdiff_t>(std::ranges::upper_bound(levels, level + 1e-9) - levels.begin(),
                                    1) -
           1;
  }

  [[nodiscard]] bool goes_by_pixels(const ScanPlace& scan) const {
    return scan.is_picture || !frames_.front().position;
  }

  [[nodiscard]] FramePlaces places_on(const ScanPlace& scan) const {
    FramePlaces places{plane_};
    if (goes_by_pixels(scan)) {
      places = on_pixels_of(scan);
    } else {
      for (const SegFrame& frame : frames_) places.origins.push_back(frame.position);
    }
    const Point& normal = places.plane.steps[0];
    for (const std::optional<Point>& origin : places.origins) {
      if (origin) places.levels.push_back(dot(*origin, normal));
    }
    places.levels = distinct_levels(std::move(places.levels));
    std::vector<Level> levels;
    for (const double level : places.levels) levels.push_back({level, thickness_});
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      if (const std::optional<Point>& origin = places.origins[i])
        levels[index_among(places.levels, dot(*origin, normal))].image =
            images_.place_of(frames_[i].image);
    }
    SliceClues clues = clues_from(scan, normal, *this);
    if (goes_by_pixels(scan) && !scan.series.empty()) {
      clues.own_slices.clear();
      for (const SourceSeries::Image& image : scan.series.front().images)
        clues.own_slices.push_back(dot(image.position, normal));
    }
    clues.is_list_in_order = images_.is_ours;
    clues.is_thickness_a_hint = is_thickness_a_hint_;
    places.reaches = reaches_of(levels, clues);
    return places;
  }

  [[nodiscard]] FramePlaces on_pixels_of(const ScanPlace& scan) const {
    const bool is_flat = scan.space.extent[0] == 1;
    require(is_flat || (!scan.series.empty() && !scan.is_picture), file.string(),
            ": has frames without a place in the patient, which lie on the images that they name; "
            "give those DICOM images as its scan");
    FramePlaces places{is_flat ? scan.space.grid()
                               : scan.series.front().grid_of(scan.series.front().images.front())};
    places.plane.steps[0] = 1 / length(places.plane.steps[0]) * places.plane.steps[0];
    require(places.plane.extent == plane_.extent, file.string(), ": has frames of ",
            plane_.extent[2], " by ", plane_.extent[1], " pixels, and its scan ",
            places.plane.extent[2], " by ", places.plane.extent[1],
            "; pair it with the image that it was drawn on");
    if (scan.series.empty() || named_images_.empty()) {
      require(is_flat && is_of_one_image(), file.string(),
              ": was drawn on several images, and nothing says which its scan is; give the DICOM "
              "image as its scan");
      places.origins.assign(frames_.size(), places.plane.origin);
      return places;
    }
    const std::vector<SourceSeries::Image>& images = scan.series.front().images;
    require(std::ranges::any_of(
                images, [&](const auto& image) { return named_images_.contains(image.instance); }),
            file.string(),
            ": was drawn on another image than its scan; pair it with the image that it names");
    std::set<int> moments;
    for (const SegFrame& frame : frames_) {
      if (frame.image == images.front().instance && !frame.rows.empty())
        moments.insert(std::max(frame.image_frame, 1));
    }
    require(!scan.is_picture || moments.size() <= 1, file.string(), ": is drawn on the frames ",
            abridged(join(moments, ", ")),
            " of a loop, which has one mask; export each frame with a SEG of its own");
    for (const SegFrame& frame : frames_) {
      require(!frame.image.empty() || (is_flat && named_images_.size() == 1), file.string(),
              ": has frames with neither a place in the patient nor an image; export it again");
      const auto own = std::ranges::find_if(images, [&](const SourceSeries::Image& image) {
        return frame.image.empty() ||
               (image.instance == frame.image &&
                (scan.is_picture || std::max(image.frame, 1) == std::max(frame.image_frame, 1)));
      });
      places.origins.emplace_back();
      if (own != images.end())
        places.origins.back() = is_flat ? places.plane.origin : own->position;
    }
    return places;
  }

  [[nodiscard]] bool is_of_one_image() const {
    const SegFrame& first = frames_.front();
    return std::ranges::all_of(frames_, [&](const SegFrame& frame) {
      return frame.image == first.image && frame.image_frame == first.image_frame &&
             frame.position == first.position;
    });
  }

  void read_frames(const gdcm::DataSet& tags, const Frames& frames, const Path& source) {
    Slice first{.rows = short_in(tags, Tag::rows), .columns = short_in(tags, Tag::columns)};
    std::set<std::string> drawn;
    for (Slice slice = first; slice.frame < frames.count(); ++slice.frame) {
      SegFrame& frame = frames_.emplace_back();
      if (place_frame(slice, frames)) frame.position = slice.position;
      if (slice.frame == 0) first = slice;
      require(frame.position.has_value() == frames_.front().position.has_value(), source.string(),
              ": has frames both with and without a place in the patient; export it again");
      require(length(slice.along_row - first.along_row) +
                      length(slice.down_column - first.down_column) <=
                  1e-3 * length(first.along_row),
              source.string(),
              ": has frames that are not parallel; export each orientation on its own");
      if (!(length(slice.position) < 1e6)) fail_as_damaged(source);
      for (const gdcm::DataSet& identity : frames.items(slice.frame, Tag::segment_identification))
        frame.segment = short_in(identity, Tag::referenced_segment);
      for (const gdcm::DataSet& derivation : frames.items(slice.frame, Tag::derivation)) {
        for (const gdcm::DataSet& image : items_in(derivation, Tag::source_images)) {
          frame.image = text_in(image, Tag::referenced_instance);
          frame.image_frame =
              static_cast<int>(parse_integer(text_in(image, Tag::referenced_frame)).value_or(0));
          require(frame.position || text_in(image, Tag::locations_preserved) != "NO",
                  source.string(),
                  ": has no place in the patient, and says that its pixels are not its image's; "
                  "export it again on the image's own pixels");
        }
      }
      if (!frame.image.empty()) drawn.insert(frame.image);
    }
    images_.settle(drawn, tags);
    named_images_.merge(drawn);
    plane_.extent = shape_from({first.columns, first.rows, 1}, source.string()).extent;
    if (frames_.front().position) return find_grid(first, frames, source);
    is_picture = is_of_one_image();
    if (is_picture) grid = {plane_.extent, {}, {{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}}};
  }

  void find_grid(const Slice& first, const Frames& frames, const Path& source) {
    plane_.steps = {first.normal(), first.down_column, first.along_row};
    if (!plane_.is_sound() || !(std::ranges::max(plane_.spacing()) < 1e3) ||
        !(std::ranges::min(plane_.spacing()) > 1e-6))
      fail_as_damaged(source);
    std::vector<double> told = frames.numbers(0, Tag::pixel_measures, Tag::slice_spacing);
    is_thickness_a_hint_ = told.empty();
    if (told.empty()) told = frames.numbers(0, Tag::pixel_measures, Tag::slice_thickness);
    const double said =
        !told.empty() && std::abs(told.front()) > 1e-3 && std::abs(told.front()) < 1e3
            ? std::abs(told.front())
            : 0;
    std::vector<double> levels;
    for (const SegFrame& frame : frames_)
      levels.push_back(dot(frame.position.value_or(Point()), first.normal()));
    const std::vector<double> distinct = distinct_levels(levels);
    double least = distinct.size() > 1 ? HUGE_VAL : said > 0 ? said : 1;
    for (std::size_t i = 1; i < distinct.size(); ++i)
      least = std::min(least, distinct[i] - distinct[i - 1]);
    // Frames may be missing, so their gaps can only be too large.
    const double slices = said > 0 ? std::round(least / said) : 1;
    const bool is_sparse = slices > 1 && std::abs(least / said - slices) < 0.05;
    const double gap = is_sparse ? least / slices : least;
    if (said > 0) thickness_ = gap > std::max(widest_slice_gap, 1.5 * said) ? said : gap;

    const auto [lowest, highest] = std::ranges::minmax_element(levels);
    const Point start = frames_[lowest - levels.begin()].position.value_or(Point());
    const Point end = frames_[highest - levels.begin()].position.value_or(Point());
    const double steps = std::round((*highest - *lowest) / gap);
    grid = {shape_from({first.columns, first.rows, static_cast<std::int64_t>(steps) + 1},
                       source.string())
                .extent,
            start,
            {steps > 0 ? 1 / steps * (end - start) : gap * first.normal(), first.down_column,
             first.along_row}};
  }

  void take_pixels(const gdcm::File& content, const Path& source) {
    bits_ = short_in(content.GetDataSet(), Tag::bits_allocated);
    if (bits_ != 1 && bits_ != 8 && bits_ != 16) fail_as_damaged(source);
    const Extent all{static_cast<int>(frames_.size()), plane_.extent[1], plane_.extent[2]};
    if (content.GetHeader().GetDataSetTransferSyntax().IsEncapsulated()) {
      bits_ = std::max(bits_, 8);  // as the codecs give single bits
      pixels_ = decode_seg_frames(content, all, bits_ / 8, source);
    } else {
      pixels_ = values_in<std::byte>(content.GetDataSet(), Tag::pixel_data);
    }
    const std::int64_t bytes = divide_up(voxels(all) * bits_, 8);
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
      const auto row = static_cast<int>(pixel / plane_.extent[2]);
      if (pixel % plane_.extent[2] == 0) last = 0;
      if (value == 0 || value == std::exchange(last, value) || (is_label_map_ && value == padding))
        continue;
      const auto owner = std::ranges::find(
          structures, is_label_map_ ? value : frames_[frame].segment, &Drawn::number);
      require(owner != structures.end(), source.string(),
              ": has pixels of a segment that it does not describe; export it again");
      owner->is_blank = false;
      frames_[frame].rows.try_emplace(owner->number, row, row).first->second.second = row;
      has_fractions_ = has_fractions_ || (!is_label_map_ && value < 2 * least_inside_ - 2);
    }
  }

  bool is_label_map_ = false;
  bool has_fractions_ = false;
  int least_inside_ = 1;
  int bits_ = 1;
  Grid plane_;  ///< of any frame, but for its origin
  std::optional<double> thickness_;
  bool is_thickness_a_hint_ = false;
  std::vector<SegFrame> frames_;
  ImageList images_;
  std::set<std::string> named_images_;
  Bytes pixels_;
};

}  // namespace

std::unique_ptr<Contours> read_seg(const gdcm::File& content, const Path& file) {
  return std::make_unique<Segmentation>(content, file);
}

}  // namespace voxtrain::dicom
