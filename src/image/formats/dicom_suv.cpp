// Body-weight SUV from what a PET series says of its units, its dose and its times. No message
// gives a tag's value, since that is the patient's.
#include <chrono>
#include <cmath>
#include <numbers>

#include "dicom.hpp"
#include "dicom_tags.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

constexpr double hour = 3600;
constexpr double day = 24 * hour;

/// In seconds.
struct Moment {
  std::optional<double> midnight;  ///< if the date is known
  double of_day = 0;

  /// Without both dates, the one that is from `least` to a day more.
  [[nodiscard]] double since(const Moment& other, double least) const {
    if (midnight && other.midnight) return *midnight + of_day - *other.midnight - other.of_day;
    const double apart = of_day - other.of_day;
    return apart - day * std::floor((apart - least) / day);
  }
};

std::optional<Moment> moment_from(std::string date, std::string time) {
  std::erase(time, ':');
  std::erase(date, '.');
  time = time.substr(0, time.find_first_of("+-"));
  if (time.size() < 6) time.resize(time.size() < 2 ? 0 : 6, '0');
  const auto clock = parse_number(time);
  if (!clock || *clock < 0 || *clock >= 240000) return std::nullopt;
  Moment moment{.of_day = std::floor(*clock / 1e4) * hour +
                          std::floor(std::fmod(*clock, 1e4) / 100) * 60 + std::fmod(*clock, 100)};
  const auto digits = static_cast<unsigned>(date.size() == 8 ? parse_integer(date).value_or(0) : 0);
  const std::chrono::year_month_day calendar{std::chrono::year(static_cast<int>(digits / 10000)),
                                             std::chrono::month(digits / 100 % 100),
                                             std::chrono::day(digits % 100)};
  if (calendar.ok())
    moment.midnight =
        day * static_cast<double>(std::chrono::sys_days(calendar).time_since_epoch().count());
  return moment;
}

std::optional<Moment> moment_from(const std::string& both) {
  return both.size() > 8 ? moment_from(both.substr(0, 8), both.substr(8)) : std::nullopt;
}

class PetImage {
 public:
  PetImage(const Path& file, Path series, std::set<std::string>& remarks)
      : series_(std::move(series)), tags_(read_tags(file)), remarks_(remarks) {
    const std::vector<gdcm::DataSet> drugs = items_in(tags_, Tag::radiopharmaceutical);
    if (!drugs.empty()) drug_ = drugs.front();
  }

  [[nodiscard]] std::optional<Moment> series_time() const {
    return moment_from(text(Tag::series_date), text(Tag::series_time));
  }
  [[nodiscard]] std::optional<Moment> acquisition_time() const {
    return moment_from(text(Tag::acquisition_date), text(Tag::acquisition_time));
  }

  /// Programs that write a series again may give it the time at which they did.
  [[nodiscard]] bool has_late_series_time() const {
    const auto series = series_time();
    const auto acquired = acquisition_time();
    return !series || (acquired && series->since(*acquired, -day / 2) > 1);
  }

  [[nodiscard]] double factor(bool trusts_series_time) const {
    require(text(Tag::modality) == "PT", series_.string(),
            ": is not PET, so it has no SUV; check the order of the channels");
    const std::string units = text(Tag::units);
    if (units == "BQML") return from_activity(trusts_series_time);
    if (units == "GML") return from_suv_type();
    // Du Bois's surface, in cm².
    if (units == "CM2ML")
      return 1000 * weight() / (71.84 * std::pow(weight(), 0.425) * std::pow(height(), 0.725));
    if (units != "CNTS")
      refuse(Tag::units, units.empty() ? "missing" : "none of BQML, GML, CM2ML and CNTS");
    const bool is_philips =
        lower_case(text(Tag::manufacturer)).find("philips") != std::string::npos;
    const auto scale = [&](Tag tag) {
      return is_philips ? number_in(tags_, tag, series_).value_or(0) : 0;
    };
    if (scale(Tag::philips_suv_factor) > 0) return scale(Tag::philips_suv_factor);
    if (!(scale(Tag::philips_activity_factor) > 0))
      refuse(Tag::units, "counts, without a factor of Philips's");
    return scale(Tag::philips_activity_factor) * from_activity(trusts_series_time);
  }

 private:
  [[nodiscard]] std::string text(Tag tag) const { return text_in(tags_, tag); }

  [[noreturn]] void refuse(Tag tag, const char* fault) const {
    fail(series_.string(), ": has no SUV, since its ", name_of(tag), " is ", fault,
         "; correct that tag, or export the series again with it");
  }

  /// Within [least, most], as it is or times `if_slipped`: the factor of the unit that is often
  /// used by mistake.
  [[nodiscard]] double measure(const gdcm::DataSet& tags, Tag tag, double least, double most,
                               double if_slipped = 1) const {
    const auto value = number_in(tags, tag, series_);
    if (!value) refuse(tag, "missing");
    for (const double candidate : {*value, *value * if_slipped}) {
      if (candidate >= least && candidate <= most) return candidate;
    }
    refuse(tag, "absurd");
  }

  [[nodiscard]] double weight() const { return measure(tags_, Tag::weight, 1, 650, 1e-3); }
  /// In centimetres.
  [[nodiscard]] double height() const { return measure(tags_, Tag::height, 30, 275, 100); }
  [[nodiscard]] double half_life() const { return measure(drug_, Tag::half_life, 60, 30 * day); }

  [[nodiscard]] double from_suv_type() const {
    const std::string type = text(Tag::suv_type);
    if (type.empty() || type == "BW") return 1;
    const double kilograms = weight();
    const double ratio = kilograms / height();
    const double mass_index = 1e4 * ratio / height();
    const double female_james = 1.07 * kilograms - 148 * ratio * ratio;
    const std::map<std::string, std::pair<double, double>> masses{
        {"LBM", {1.1 * kilograms - 120 * ratio * ratio, female_james}},
        {"LBMJAMES128", {1.1 * kilograms - 128 * ratio * ratio, female_james}},
        {"LBMJANMA",
         {9270 * kilograms / (6680 + 216 * mass_index),
          9270 * kilograms / (8780 + 244 * mass_index)}},
        {"IBW", {48 + 1.06 * (height() - 152), 45.5 + 0.91 * (height() - 152)}}};
    if (!masses.contains(type)) refuse(Tag::suv_type, "not one of the standard's");
    const auto [male, female] = masses.at(type);
    const std::map<std::string, double> by_sex{
        {"M", male}, {"F", female}, {"O", (male + female) / 2}};
    if (!by_sex.contains(text(Tag::sex))) refuse(Tag::sex, "missing");
    if (!(by_sex.at(text(Tag::sex)) > 0)) refuse(Tag::height, "absurd beside the weight");
    return kilograms / by_sex.at(text(Tag::sex));
  }

  /// When the frame's mean activity was the true one.
  [[nodiscard]] Moment frame_time() const {
    std::optional<Moment> moment = acquisition_time();
    if (!moment) refuse(Tag::acquisition_time, "missing");
    const double rate = std::numbers::ln2 / half_life();
    const double decay = rate * measure(tags_, Tag::frame_duration, 1, 1000 * day) / 1000;
    moment->of_day += std::log(decay / -std::expm1(-decay)) / rate;
    return *moment;
  }

  /// That the values are corrected to.
  [[nodiscard]] Moment start_time(bool trusts_series_time) const {
    const std::string maker = lower_case(text(Tag::manufacturer));
    std::optional<Moment> told;
    if (maker.starts_with("ge")) told = moment_from(text(Tag::ge_decay_time));
    if (maker.starts_with("siemens")) told = moment_from(text(Tag::siemens_decay_time));
    if (!told && trusts_series_time) told = series_time();
    if (told) return *told;
    // GE counts a frame's reference time to its start, and the others to its mean activity.
    Moment moment =
        maker.starts_with("ge") ? acquisition_time().value_or(frame_time()) : frame_time();
    moment.of_day -= measure(tags_, Tag::frame_reference_time, 0, 1000 * day) / 1000;
    return moment;
  }

  [[nodiscard]] double seconds_since_injection(const Moment& scan) const {
    std::optional<Moment> injection = moment_from(text_in(drug_, Tag::injection_date_time));
    const Tag tag = injection ? Tag::injection_date_time : Tag::injection_time;
    if (!injection) injection = moment_from("", text_in(drug_, Tag::injection_time));
    if (!injection) refuse(tag, "missing");
    // A dynamic scan may start a little before its injection.
    const auto is_likely = [&](double seconds) {
      return seconds > -hour / 4 && seconds < 8 * half_life();
    };
    const bool has_dates = injection->midnight && scan.midnight;
    if (has_dates && is_likely(scan.since(*injection, 0))) return scan.since(*injection, 0);
    if (8 * half_life() > day)
      refuse(Tag::injection_date_time,
             has_dates ? "absurd beside the scan's" : "missing, and the tracer lasts for days");
    if (has_dates)
      remarks_.insert(
          "the dates of its injection and its scan do not fit, so its SUV goes by their times of "
          "day");
    const double seconds = scan.since({.of_day = injection->of_day}, -hour / 4);
    if (!is_likely(seconds)) refuse(tag, "absurd beside the scan's time");
    return seconds;
  }

  [[nodiscard]] double from_activity(bool trusts_series_time) const {
    const double given = 1000 * weight() / measure(drug_, Tag::dose, 1e5, 2e10, 1e6);
    const std::string correction = text(Tag::decay_correction);
    if (correction == "ADMIN") return given;
    if (correction != "START" && correction != "NONE")
      refuse(Tag::decay_correction, "none of START, ADMIN and NONE");
    const Moment scan = correction == "START" ? start_time(trusts_series_time) : frame_time();
    return given * std::exp2(seconds_since_injection(scan) / half_life());
  }

  Path series_;
  gdcm::DataSet tags_;
  gdcm::DataSet drug_;
  std::set<std::string>& remarks_;
};

}  // namespace

std::vector<double> suv_factors(const Stack& stack, const Path& path, Doubts& doubts) {
  std::set<std::string> remarks;
  std::map<Path, PetImage> images;
  bool trusts_series_time = true;
  for (const Slice& slice : stack) {
    const PetImage& image = images.try_emplace(slice.file, slice.file, path, remarks).first->second;
    trusts_series_time = trusts_series_time && !image.has_late_series_time();
  }
  std::vector<double> factors;
  for (const Slice& slice : stack)
    factors.push_back(images.at(slice.file).factor(trusts_series_time));
  for (const std::string& remark : remarks)
    doubts.push_back(doubt_about(path, Doubt::odd_values, remark));
  return factors;
}

}  // namespace voxtrain::dicom
