#include <numbers>

#include "dicom_writing.hpp"
#include "outlines.hpp"
#include "readers.hpp"
#include "voxtrain/image/resample.hpp"

namespace voxtrain {
namespace {

using dicom::Item;

Item contour_item(const std::vector<PixelCorner>& outline, const SourceSeries& series,
                  const SourceSeries::Image& image, double gap) {
  std::vector<double> numbers;
  for (const auto& [row, column] : outline)
    std::ranges::copy(from_lps(image.position + (row - 0.5) * series.down_column +
                               (column - 0.5) * series.along_row),
                      std::back_inserter(numbers));
  return Item()
      .one("ContourImageSequence", dicom::reference_to(image))
      .text("ContourGeometricType", "CLOSED_PLANAR")
      .number("ContourSlabThickness", gap)
      .number("NumberOfContourPoints", static_cast<double>(outline.size()))
      .numbers("ContourData", numbers);
}

/// Hues a golden turn apart, so that neighbours in the list differ.
std::array<double, 3> colour_of(std::size_t which) {
  const double hue = static_cast<double>(which) / std::numbers::phi;
  std::array<double, 3> colour{};
  for (int i = 0; i < 3; ++i)
    colour[i] = std::round(150 + 105 * std::cos(2 * std::numbers::pi * (hue - i / 3.0)));
  return colour;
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
  dicom::DerivedObject object(scan, file, "1.2.840.10008.5.1.4.1.1.481.3", "RTSTRUCT");
  const SourceSeries& series = object.source;
  const double gap = dicom::slice_gap(series);
  std::vector<std::vector<Item>> contours(structures.size());
  for (const SourceSeries::Image& image : series.images) {
    const auto values = regrid_values(mask, scan.grid, series.grid_of(image));
    for (std::size_t which = 0; which < structures.size(); ++which) {
      for (const auto& outline : outlines_of(dicom::pixels_of(structures[which], values)))
        contours[which].push_back(contour_item(outline, series, image, gap));
    }
  }

  std::vector<Item> rois;
  std::vector<Item> drawings;
  std::vector<Item> observations;
  for (std::size_t which = 0; which < structures.size(); ++which) {
    const int number = structures[which].number;
    rois.push_back(Item()
                       .number("ROINumber", number)
                       .text("ROIName", object.name_of(structures[which]))
                       .text("ReferencedFrameOfReferenceUID", object.frame_of_reference)
                       .text("ROIGenerationAlgorithm", "AUTOMATIC"));
    drawings.push_back(
        Item().number("ReferencedROINumber", number).numbers("ROIDisplayColor", colour_of(which)));
    if (!contours[which].empty()) drawings.back().sequence("ContourSequence", contours[which]);
    observations.push_back(Item()
                               .number("ObservationNumber", number)
                               .number("ReferencedROINumber", number)
                               .text("RTROIInterpretedType", "")
                               .text("ROIInterpreter", ""));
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
