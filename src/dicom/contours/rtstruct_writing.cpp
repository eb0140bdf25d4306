#include "voxtrain/image/resample.hpp"
#include "writing.hpp"

namespace voxtrain {
namespace {

using dicom::Item;

/// What the outlines of a slice share. Each reaches halfway to the next slices.
Item slab_item(const SourceSeries& series, std::size_t slice) {
  const auto gap_below = [&](std::size_t above) {
    above = std::clamp<std::size_t>(above, 1, series.images.size() - 1);
    return dot(series.images[above].position - series.images[above - 1].position, series.normal);
  };
  const double below = gap_below(slice);
  const double above = gap_below(slice + 1);
  Item item;
  item.one("ContourImageSequence", dicom::reference_to(series.images[slice]))
      .text("ContourGeometricType", "CLOSED_PLANAR")
      .number("ContourSlabThickness", (below + above) / 2);
  if (!dicom::has_even_gaps(series))
    item.numbers("ContourOffsetVector", from_lps((above - below) / 4 * series.normal));
  return item;
}

Item contour_item(const std::vector<dicom::PixelCorner>& outline, const SourceSeries& series,
                  const SourceSeries::Image& image, Item slab) {
  std::vector<double> numbers;
  for (const auto& [row, column] : outline)
    std::ranges::copy(from_lps(image.position + (row - 0.5) * series.down_column +
                               (column - 0.5) * series.along_row),
                      std::back_inserter(numbers));
  return slab.number("NumberOfContourPoints", static_cast<double>(outline.size()))
      .numbers("ContourData", numbers);
}

Item frame_of_reference_item(const dicom::DerivedObject& object) {
  const Item series = Item()
                          .text("SeriesInstanceUID", object.source.uid)
                          .sequence("ContourImageSequence", dicom::references_to(object.source));
  const Item study = Item()
                         .text("ReferencedSOPClassUID", "1.2.840.10008.3.1.2.3.1")  // a study
                         .text("ReferencedSOPInstanceUID", object.study)
                         .one("RTReferencedSeriesSequence", series);
  return Item()
      .text("FrameOfReferenceUID", object.frame_of_reference)
      .one("RTReferencedStudySequence", study);
}

}  // namespace

void write_rtstruct(const Path& file, const Volume<std::uint16_t>& mask,
                    std::span<const Outlined> structures, const ScanPlace& scan,
                    const std::string& description) {
  dicom::DerivedObject object(scan, structures, file, "1.2.840.10008.5.1.4.1.1.481.3", "RTSTRUCT");
  const SourceSeries& series = object.source;
  std::vector<std::vector<Item>> contours(structures.size());
  for (std::size_t slice = 0; slice < series.images.size(); ++slice) {
    const SourceSeries::Image& image = series.images[slice];
    const Item slab = slab_item(series, slice);
    const auto values = regrid_values(mask, scan.grid, series.grid_of(image));
    for (std::size_t which = 0; which < structures.size(); ++which) {
      for (const auto& outline : dicom::outlines_of(dicom::pixels_of(structures[which], values)))
        contours[which].push_back(contour_item(outline, series, image, slab));
    }
  }

  std::vector<Item> rois;
  std::vector<Item> drawings;
  std::vector<Item> observations;
  for (std::size_t which = 0; which < structures.size(); ++which) {
    const int number = structures[which].number;
    const StructureTags& given = structures[which].tags;
    rois.push_back(Item()
                       .number("ROINumber", number)
                       .text("ROIName", object.encoded(structures[which].name))
                       .text("ReferencedFrameOfReferenceUID", object.frame_of_reference)
                       .text("ROIGenerationAlgorithm", "AUTOMATIC"));
    drawings.push_back(Item()
                           .number("ReferencedROINumber", number)
                           .numbers("ROIDisplayColor", dicom::colour_of(structures[which], which)));
    if (!contours[which].empty()) drawings.back().sequence("ContourSequence", contours[which]);
    observations.push_back(Item()
                               .number("ObservationNumber", number)
                               .number("ReferencedROINumber", number)
                               .text("RTROIInterpretedType", given.type)
                               .text("ROIInterpreter", ""));
    if (given.code)
      observations.back().one("RTROIIdentificationCodeSequence", object.item_for(*given.code));
    if (given.category)
      observations.back().one("SegmentedPropertyCategoryCodeSequence",
                              object.item_for(*given.category));
  }
  object.text("StructureSetLabel", "voxtrain")
      .text("StructureSetDescription", description)
      .text("StructureSetDate", object.date)
      .text("StructureSetTime", object.time)
      .text("OperatorsName", "")
      .text("ApprovalStatus", "UNAPPROVED")
      .one("ReferencedFrameOfReferenceSequence", frame_of_reference_item(object))
      .sequence("StructureSetROISequence", rois)
      .sequence("ROIContourSequence", drawings)
      .sequence("RTROIObservationsSequence", observations);
  object.write(false);  // with types, an outline could not pass 64 KiB
}

}  // namespace voxtrain
