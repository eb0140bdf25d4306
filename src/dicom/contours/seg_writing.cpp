#include "voxtrain/image/resample.hpp"
#include "writing.hpp"

namespace voxtrain {
namespace {

using dicom::Item;

Item segment_item(const dicom::DerivedObject& object, const Outlined& structure, int number) {
  // A segment must have both codes, and this one claims least.
  const Concept tissue{"SCT", "85756007", "Tissue"};
  return Item()
      .word("SegmentNumber", number)
      .text("SegmentLabel", object.encoded(structure.name))
      .text("SegmentAlgorithmType", "AUTOMATIC")
      .text("SegmentAlgorithmName", "voxtrain")
      .binary("RecommendedDisplayCIELabValue",
              dicom::as_cielab(dicom::colour_of(structure, number - 1)))
      .one("SegmentedPropertyCategoryCodeSequence",
           object.item_for(structure.tags.category.value_or(tissue)))
      .one("SegmentedPropertyTypeCodeSequence",
           object.item_for(structure.tags.code.value_or(tissue)));
}

Item frame_item(const dicom::DerivedObject& object, std::size_t slice, int segment) {
  const SourceSeries::Image& image = object.source.images[slice];
  const Concept purpose{"DCM", "121322", "Source image for image processing operation"};
  const Item source = dicom::reference_to(image)
                          .text("SpatialLocationsPreserved", "YES")
                          .one("PurposeOfReferenceCodeSequence", object.item_for(purpose));
  const std::vector indices{static_cast<std::uint32_t>(segment),
                            static_cast<std::uint32_t>(slice + 1)};
  return Item()
      .one("DerivationImageSequence",
           Item()
               .one("SourceImageSequence", source)
               .one("DerivationCodeSequence", object.item_for({"DCM", "113076", "Segmentation"})))
      .one("FrameContentSequence", Item().binary("DimensionIndexValues", indices))
      .one("PlanePositionSequence",
           Item().numbers("ImagePositionPatient", from_lps(image.position)))
      .one("SegmentIdentificationSequence", Item().word("ReferencedSegmentNumber", segment));
}

Item shared_item(const SourceSeries& series) {
  std::vector<double> cosines;
  for (const Point& step : {series.along_row, series.down_column})
    std::ranges::copy(1 / length(step) * from_lps(step), std::back_inserter(cosines));
  const double gap = dicom::slice_gap(series);
  Item measures;
  measures.numbers("PixelSpacing", std::array{length(series.down_column), length(series.along_row)})
      .number("SliceThickness", gap);
  if (dicom::has_even_gaps(series)) measures.number("SpacingBetweenSlices", gap);
  return Item()
      .one("PlaneOrientationSequence", Item().numbers("ImageOrientationPatient", cosines))
      .one("PixelMeasuresSequence", measures);
}

/// Frames are indexed by their segment, and then by their position.
void add_dimensions(Item& object) {
  const std::string uid = dicom::new_uid();
  const auto dimension = [&](const char* label, const std::vector<std::uint16_t>& index,
                             const std::vector<std::uint16_t>& group) {
    return Item()
        .text("DimensionOrganizationUID", uid)
        .text("DimensionDescriptionLabel", label)
        .binary("DimensionIndexPointer", index)
        .binary("FunctionalGroupPointer", group);
  };
  object.one("DimensionOrganizationSequence", Item().text("DimensionOrganizationUID", uid));
  object.sequence("DimensionIndexSequence",
                  {dimension("ReferencedSegmentNumber", {0x62, 0xb}, {0x62, 0xa}),
                   dimension("ImagePositionPatient", {0x20, 0x32}, {0x20, 0x9113})});
}

}  // namespace

void write_seg(const Path& file, const Volume<std::uint16_t>& mask,
               std::span<const Outlined> structures, const ScanPlace& scan,
               const std::string& description) {
  dicom::DerivedObject object(scan, structures, file, "1.2.840.10008.5.1.4.1.1.66.4", "SEG");
  const SourceSeries& series = object.source;
  std::vector<Item> frames;
  std::vector<std::uint8_t> bits;
  const auto add_frame = [&](std::size_t slice, std::size_t which,
                             std::span<const std::uint8_t> pixels) {
    const std::size_t first = frames.size() * pixels.size();
    bits.resize(round_up(first + pixels.size(), 16) / 8);
    for (std::size_t i = 0; i < pixels.size(); ++i)
      bits[(first + i) / 8] |= unsigned{pixels[i]} << (first + i) % 8;
    frames.push_back(frame_item(object, slice, static_cast<int>(which + 1)));
  };
  // Among uneven slices, only an empty frame shows how far its neighbours reach.
  const bool needs_every_slice = !dicom::has_even_gaps(series);
  for (std::size_t slice = 0; slice < series.images.size(); ++slice) {
    const auto values = regrid_values(mask, scan.grid, series.grid_of(series.images[slice]));
    for (std::size_t which = 0; which < structures.size(); ++which) {
      const auto pixels = dicom::pixels_of(structures[which], values).values;
      if (std::ranges::count(pixels, 1) > 0 || (needs_every_slice && which == 0))
        add_frame(slice, which, pixels);
    }
  }
  // It must have a frame.
  if (frames.empty())
    add_frame(0, 0, std::vector<std::uint8_t>(voxels({1, series.rows, series.columns})));

  std::vector<Item> segments;
  for (const Outlined& structure : structures)
    segments.push_back(segment_item(object, structure, static_cast<int>(segments.size() + 1)));
  object.text("ImageType", "DERIVED\\PRIMARY")
      .text("SegmentationType", "BINARY")
      .text("ContentLabel", "PREDICTION")
      .text("ContentDescription", "Made by an algorithm")
      .text("ContentCreatorName", "")
      .text("ContentDate", object.date)
      .text("ContentTime", object.time)
      .text("ImageComments", description)
      .text("PhotometricInterpretation", "MONOCHROME2")
      .word("SamplesPerPixel", 1)
      .word("Rows", series.rows)
      .word("Columns", series.columns)
      .word("BitsAllocated", 1)
      .word("BitsStored", 1)
      .word("HighBit", 0)
      .word("PixelRepresentation", 0)
      .number("NumberOfFrames", static_cast<double>(frames.size()))
      .one("ReferencedSeriesSequence",
           Item()
               .text("SeriesInstanceUID", series.uid)
               .sequence("ReferencedInstanceSequence", dicom::references_to(series)))
      .sequence("SegmentSequence", segments)
      .one("SharedFunctionalGroupsSequence", shared_item(series))
      .sequence("PerFrameFunctionalGroupsSequence", frames)
      .binary("PixelData", bits);
  add_dimensions(object);
  object.copy_losses();
  object.write(true);
}

}  // namespace voxtrain
