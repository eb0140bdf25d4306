// Body-weight SUV from what a PET series says of its units, its patient and its dose.
#include <cmath>
#include <deque>

#include "pet.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

/// Below this many kilograms, it is an animal's scan, with far more activity for its weight.
constexpr double small_animal = 2;

/// In kilograms.
double weight_of(const PetFrame& frame) {
  std::optional<double> told = frame.number(Tag::weight);
  if (told && *told >= 1000) *told /= 1000;  // in grams
  return frame.within(told, Tag::weight, 0.005, 650);
}

/// In centimetres.
double height_of(const PetFrame& frame) {
  std::optional<double> told = frame.number(Tag::height);
  if (told && *told < 30) *told *= 100;  // in metres, as it should be
  return frame.within(told, Tag::height, 30, 275);
}

/// In becquerels.
double dose_of(const PetFrame& frame) {
  std::optional<double> told = number_in(frame.drug, Tag::dose, frame.series);
  const bool is_in_millions = told && *told < 1e4;
  if (told && is_in_millions) *told *= 1e6;
  const double dose = frame.within(told, Tag::dose, 1e4, 3e10);
  const double weight = weight_of(frame);
  const bool lasts = number_in(frame.drug, Tag::half_life, frame.series) >= long_half_life;
  // Only enhanced files should have MBq. In others, a number that small may as well be in mCi.
  const bool may_be_curies = is_in_millions && !frame.tags.text(Tag::units).empty();
  const double least = !may_be_curies ? 5e4 : lasts ? 1.5e5 : 5e5;
  const double most = (lasts ? 5 : 1) * (1e8 + 5e7 * weight);  // which leaves room for a mouse's
  const bool is_likely_curies = may_be_curies && !lasts && dose <= 2e7 && weight > small_animal;
  if (dose < least * weight || dose > most || is_likely_curies)
    fail(frame.series.string(), ": has no SUV, since its ", name_of(Tag::dose),
         " is absurd beside its ", name_of(Tag::weight), "; give them in Bq and in kg");
  return dose;
}

double from_suv_type(const PetFrame& frame, const std::string& type) {
  if (type.empty() || type == "BW") return 1;
  const double kilograms = weight_of(frame);
  const double height = height_of(frame);
  // Du Bois's surface, in cm².
  if (type == "BSA")
    return 1000 * kilograms / (71.84 * std::pow(kilograms, 0.425) * std::pow(height, 0.725));
  const double ratio = kilograms / height;
  const double mass_index = 1e4 * ratio / height;
  const double female_james = 1.07 * kilograms - 148 * ratio * ratio;
  const std::map<std::string, std::pair<double, double>> masses{
      {"LBM", {1.1 * kilograms - 120 * ratio * ratio, female_james}},
      {"LBMJAMES128", {1.1 * kilograms - 128 * ratio * ratio, female_james}},
      {"LBMJANMA",
       {9270 * kilograms / (6680 + 216 * mass_index),
        9270 * kilograms / (8780 + 244 * mass_index)}},
      {"IBW", {48 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)}}};
  if (!masses.contains(type)) frame.refuse(Tag::suv_type, "not one of the standard's");
  const auto [male, female] = masses.at(type);
  const std::map<std::string, double> by_sex{
      {"M", male}, {"F", female}, {"O", (male + female) / 2}};
  const std::string sex = frame.tags.text(Tag::sex);
  if (!by_sex.contains(sex)) frame.refuse(Tag::sex, sex.empty() ? "missing" : "none of M, F and O");
  if (!(by_sex.at(sex) > 0)) frame.refuse(Tag::height, "absurd beside the weight");
  return kilograms / by_sex.at(sex);
}

void check_attenuation(const PetFrame& frame) {
  const std::string made = frame.tags.text(Tag::corrections);
  const bool is_denied = frame.tags.text(Tag::is_attenuation_corrected) == "NO";
  require(!is_denied && (made.empty() || made.find("ATTN") != std::string::npos),
          frame.series.string(), ": has no SUV, since its ",
          name_of(is_denied ? Tag::is_attenuation_corrected : Tag::corrections),
          " says that it is not corrected for attenuation; give the study's corrected series");
}

struct SuvFactor {
  double value = 1;
  bool is_from_dose = false;
};

SuvFactor suv_factor(const PetFrame& frame, const Units& units, bool trusts_series_time) {
  check_attenuation(frame);
  const auto from_activity = [&](double becquerels) {
    const double given = 1000 * weight_of(frame) / dose_of(frame);
    return SuvFactor{becquerels * given / share_undecayed(frame, trusts_series_time), true};
  };
  if (units.name == "BQML") return from_activity(units.factor);
  if (units.name == "CM2ML") return {from_suv_type(frame, "BSA")};
  if (units.name == "GML") {
    if (units.suv_type == "BSA") frame.refuse(Tag::suv_type, "at odds with its units");
    return {from_suv_type(frame, units.suv_type)};
  }
  if (frame.tags.text(Tag::units).empty() && frame.tags.text(Tag::sop_class).ends_with(".130"))
    fail(frame.series.string(), ": is enhanced PET that has no SUV, since no ",
         name_of(Tag::real_world_mapping), " gives Bq/ml or SUV; export it again in such units");
  if (units.name != "CNTS")
    frame.refuse(Tag::units, units.name.empty() ? "missing" : "none of BQML, GML, CM2ML and CNTS");
  const auto scale = [&](Tag tag) {
    return frame.is_made_by({"philips"}) ? frame.number(tag).value_or(0) : 0;
  };
  const double to_suv = scale(Tag::philips_suv_factor);
  if (to_suv > 0 && (units.suv_type.empty() || units.suv_type == "BW")) return {to_suv};
  const double to_activity = scale(Tag::philips_activity_factor);
  if (!(to_activity > 0)) frame.refuse(Tag::units, "counts, without a factor of Philips's");
  return from_activity(to_activity);
}

/// Of a file's tracers, that which the frame shows.
gdcm::DataSet drug_of(const Frames& frames, const FrameTags& tags, int frame) {
  std::vector<gdcm::DataSet> drugs = frames.items(frame, Tag::radiopharmaceutical);
  // A file that was converted from single slices may keep it among their other tags.
  for (const gdcm::DataSet& kept : frames.items(frame, Tag::converted_shared)) {
    if (drugs.empty()) drugs = items_in(kept, Tag::radiopharmaceutical);
  }
  const auto number_of = [](const gdcm::DataSet& item) {
    return short_in(item, Tag::agent_number);
  };
  const auto used = std::ranges::find(drugs, number_of(tags.with(Tag::agent_number)), number_of);
  if (used != drugs.end()) return *used;
  return drugs.empty() ? gdcm::DataSet() : drugs.front();
}

/// Tags that each look sound may still not fit the voxels. `weight` is known if the SUV came from
/// the dose.
void check_suv(const std::vector<Volume<float>>& suv, const Stack& stack,
               std::optional<double> weight, const Path& path) {
  double most = 0;
  double most_in_all = 0;
  for (const Volume<float>& volume : suv) {
    double sum = 0;
    for (const float value : volume.values) {
      if (!std::isfinite(value)) continue;
      sum += value;
      most = std::max<double>(most, value);
    }
    most_in_all = std::max(most_in_all, sum);
  }
  const Slice& first = stack.front();
  const double depth = std::abs(dot(stack.back().position - first.position, first.normal()));
  const double millilitres = length(cross(first.along_row, first.down_column)) * depth / 1000;
  const double mean = most_in_all / static_cast<double>(suv.front().values.size());
  // An SUV of 1 throughout the body is the whole dose. Animals' voxels are often scaled up.
  const bool exceeds_dose = weight && *weight > small_animal &&
                            mean * first.rows * first.columns * millilitres > 2 * 1000 * *weight;
  const char* fault = exceeds_dose ? "would hold far more activity than was injected"
                      : mean > (weight ? 50 : 200) ? "would have an absurdly high SUV"
                      : most > 0 && most < 1e-3    ? "would have an absurdly low SUV"
                                                   : nullptr;
  if (fault != nullptr)
    fail(path.string(), ": ", fault, "; check its ", name_of(Tag::units), ", ", name_of(Tag::slope),
         weight ? concat(", ", name_of(Tag::dose), " and ", name_of(Tag::weight)) : "");
}

}  // namespace

void PetFrame::refuse(Tag tag, std::string_view fault) const {
  fail(series.string(), ": has no SUV, since its ", name_of(tag), " is ", fault,
       "; correct that tag, or export the series again with it");
}

std::optional<double> PetFrame::number(Tag tag) const {
  return number_in(tags.with(tag), tag, series);
}

double PetFrame::within(std::optional<double> value, Tag tag, double least, double most) const {
  if (!value) refuse(tag, "missing");
  if (!(*value >= least && *value <= most)) refuse(tag, "absurd");
  return *value;
}

double PetFrame::half_life() const {
  return within(number_in(drug, Tag::half_life, series), Tag::half_life, 60, 30 * one_day);
}

bool PetFrame::is_made_by(std::initializer_list<const char*> names) const {
  std::string maker = lower_case(tags.text(Tag::manufacturer));
  std::ranges::replace_if(maker, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  const std::vector<std::string> words = split(maker, ' ');
  return std::ranges::find_first_of(words, names) != words.end();
}

void convert_to_suv(std::vector<Volume<float>>& values, const std::vector<Stack>& stacks,
                    const Path& path, Doubts& doubts) {
  require(stacks.front().front().modality == "PT" && values.size() == stacks.size(), path.string(),
          ": is not PET, so it has no SUV; check the order of the channels");
  Remarks remarks;
  Remarks of_pixels;  // which reading them has made already
  std::deque<gdcm::DataSet> headers;
  std::map<Path, Frames> files;
  std::vector<PetFrame> frames;
  std::vector<Units> units;
  for (const Stack& stack : stacks) {
    for (const Slice& slice : stack) {
      if (!files.contains(slice.file))
        files.try_emplace(slice.file, headers.emplace_back(read_tags(slice.file)), slice.file);
      const Frames& own = files.at(slice.file);
      const FrameTags tags = own.tags_of(slice.frame);
      frames.push_back({path, tags, drug_of(own, tags, slice.frame), remarks});
      units.push_back(scale_of(own, slice.frame, true, slice.file, of_pixels).units);
    }
  }
  const bool trusts_series_time = starts_at_series_time(frames);
  const std::size_t depth = stacks.front().size();
  const std::size_t area = values.front().values.size() / depth;
  std::optional<double> weight;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const SuvFactor factor = suv_factor(frames[i], units[i], trusts_series_time);
    if (factor.is_from_dose) weight = weight_of(frames[i]);
    for (float& value : std::span(values[i / depth].values).subspan(i % depth * area, area))
      value = static_cast<float>(value * factor.value);
  }
  check_suv(values, stacks.front(), weight, path);
  for (const auto& [kind, remark] : remarks) doubts.push_back(doubt_about(path, kind, remark));
}

}  // namespace voxtrain::dicom
