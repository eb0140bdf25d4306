// What a DICOM file's stored values mean, and in which units.
#include <map>

#include "dicom.hpp"
#include "tags.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

/// A stored value in a tag, which is signed if the pixels are.
double stored_value(std::uint16_t word, bool is_signed) {
  return is_signed ? static_cast<std::int16_t>(word) : word;
}

ValueRange modality_table(const gdcm::DataSet& lut, bool is_signed, const Path& file) {
  const auto descriptor = values_in<std::uint16_t>(lut, Tag::lut_descriptor);
  const std::size_t count = descriptor.empty() || descriptor[0] == 0 ? 65536 : descriptor[0];
  const auto words = values_in<std::uint16_t>(lut, Tag::lut_data);
  const auto bytes = values_in<std::uint8_t>(lut, Tag::lut_data);
  require(descriptor.size() == 3 &&
              (words.size() >= count || (descriptor[2] == 8 && bytes.size() >= count)),
          file.string(), ": its modality LUT is shorter than it says; export the series again");
  return {.first = stored_value(descriptor[1], is_signed),
          .table = words.size() >= count ? std::vector<double>(words.data(), words.data() + count)
                                         : std::vector<double>(bytes.data(), bytes.data() + count)};
}

/// From a UCUM code, of PS3.16's CID 84 and 85 if it is PET's.
Units units_of_code(const std::string& code, const std::string& suv_type) {
  const std::string text = lower_case(code);
  const std::map<std::string, double> activities{{"bq/ml", 1}, {"kbq/ml", 1e3}, {"mbq/ml", 1e6}};
  if (activities.contains(text)) return {"BQML", "", activities.at(text)};
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  if (has("suvbsa")) return {"CM2ML"};
  for (const auto& [part, type] : {std::pair{"suvbw", "BW"},
                                   {"suvibw", "IBW"},
                                   {"james128", "LBMJAMES128"},
                                   {"janma", "LBMJANMA"},
                                   {"suvlbm", "LBM"}}) {
    if (has(part)) return {"GML", type};
  }
  if (text == "g/ml") return {"GML", suv_type};
  return {text == "1" || text == "no units" ? "" : code};
}

Units units_of_mapping(const gdcm::DataSet& mapping, const std::string& suv_type) {
  const std::vector<gdcm::DataSet> codes = items_in(mapping, Tag::measurement_units);
  if (codes.empty()) return {};
  const std::string code = text_in(codes.front(), Tag::code_value);
  return units_of_code(code.empty() ? text_in(codes.front(), Tag::long_code_value) : code,
                       suv_type);
}

Units units_of_rescale(const FrameTags& tags) {
  const std::string modality = tags.text(Tag::modality);
  std::string told = modality == "PT" ? tags.text(Tag::units) : "";
  if (told.empty()) told = tags.text(Tag::rescale_type);
  if (told.empty() && modality == "CT") told = "HU";
  return {told == "US" ? "" : told, tags.text(Tag::suv_type)};  // which stands for "unspecified"
}

/// One scale for each of their units, since a file may map the same values to several.
std::vector<ValueScale> real_world_scales(const std::vector<gdcm::DataSet>& items, bool is_signed,
                                          const std::string& suv_type) {
  std::vector<ValueScale> scales;
  for (const gdcm::DataSet& item : items) {
    ValueRange range{.slope = first_in<double>(item, Tag::real_world_slope).value_or(0),
                     .intercept = first_in<double>(item, Tag::real_world_intercept).value_or(0),
                     .table = values_in<double>(item, Tag::real_world_table)};
    if (range.table.empty() && range.slope == 0) continue;
    if (const auto word = first_in<std::uint16_t>(item, Tag::real_world_first))
      range.first = stored_value(*word, is_signed);
    if (const auto word = first_in<std::uint16_t>(item, Tag::real_world_last))
      range.last = stored_value(*word, is_signed);
    const Units units = units_of_mapping(item, suv_type);
    const auto known = std::ranges::find(scales, units, &ValueScale::units);
    ValueScale& scale = known != scales.end() ? *known : scales.emplace_back(ValueScale{{}, units});
    scale.ranges.push_back(std::move(range));
  }
  return scales;
}

/// The fewer tags that an SUV depends on, the less.
int remoteness_from_suv(const ValueScale& scale) {
  if (!scale.units.are_quantitative()) return scale.units.name.empty() ? 3 : 4;
  if (scale.units.name == "GML" && scale.units.suv_type == "BW") return 0;
  return scale.units.name == "BQML" ? 1 : 2;
}

}  // namespace

bool Units::are_quantitative() const { return name == "BQML" || name == "GML" || name == "CM2ML"; }

std::string Units::shown() const {
  if (name == "BQML") return concat(factor > 1e3 ? "M" : factor > 1 ? "k" : "", "Bq/ml");
  return name == "GML" ? "g/ml" : abridged(name, 16);
}

ValueScale scale_of(const Frames& frames, int frame, bool for_suv, const Path& file,
                    Remarks& remarks) {
  const FrameTags tags = frames.tags_of(frame);
  const bool is_signed = short_in(tags.with(Tag::is_signed), Tag::is_signed) == 1;
  ValueRange line;
  if (const auto luts = frames.items(frame, Tag::modality_lut); !luts.empty())
    line = modality_table(luts.front(), is_signed, file);
  for (const double slope : numbers_in(tags.with(Tag::slope), Tag::slope, file))
    line.slope = slope == 0 ? 1 : slope;
  for (const double intercept : numbers_in(tags.with(Tag::intercept), Tag::intercept, file))
    line.intercept = intercept;
  ValueScale rescale{{line}, units_of_rescale(tags)};
  const std::vector<ValueScale> mappings = real_world_scales(
      frames.items(frame, Tag::real_world_mapping), is_signed, rescale.units.suv_type);
  if (mappings.empty()) return rescale;

  ValueScale real =
      for_suv ? std::ranges::min(mappings, {}, remoteness_from_suv) : mappings.front();
  if (real.units.name.empty()) real.units = rescale.units;
  if (for_suv && !real.units.are_quantitative() && !rescale.units.name.empty() &&
      real.units != rescale.units)
    return rescale;
  // Enhanced PET has no Units, and gives its values only by a mapping.
  const bool says_more =
      real.units.are_quantitative() &&
      (tags.text(Tag::units).empty() || (for_suv && !rescale.units.are_quantitative()));
  if (line == ValueRange() || says_more) return real;
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-3 * std::abs(a); };
  const bool are_in_other_units =
      !rescale.units.name.empty() && real.units.shown() != rescale.units.shown();
  if (!are_in_other_units && (!is_near(line.slope, real.ranges[0].slope) ||
                              !is_near(line.intercept, real.ranges[0].intercept)))
    remarks.emplace(
        Doubt::odd_values,
        "has a rescale and a real-world value mapping that differ; the rescale is used");
  return rescale;
}

}  // namespace voxtrain::dicom
