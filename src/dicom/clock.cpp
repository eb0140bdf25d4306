#include "clock.hpp"

#include <chrono>
#include <cmath>

#include "voxtrain/base/text.hpp"

namespace voxtrain::dicom {

std::optional<Moment> Moment::of(std::string date, std::string time) {
  std::erase(time, ':');
  std::erase(date, '.');
  const std::size_t sign = std::min(time.find_first_of("+-"), time.size());
  const std::optional<double> its_zone = zone_from(std::string_view(time).substr(sign));
  time.resize(sign);
  if (time.size() < 6) time.resize(time.size() < 2 ? 0 : 6, '0');
  const auto clock = parse_number(time);
  if (!clock || !(*clock >= 0 && *clock < 240000)) return std::nullopt;
  const double minutes = std::floor(std::fmod(*clock, 1e4) / 100);
  const double seconds = std::fmod(*clock, 100);
  if (minutes >= 60 || seconds >= 61) return std::nullopt;
  Moment moment{.of_day = std::floor(*clock / 1e4) * one_hour + minutes * one_minute + seconds,
                .zone = its_zone};
  const auto digits = static_cast<unsigned>(date.size() == 8 ? parse_integer(date).value_or(0) : 0);
  const std::chrono::year_month_day calendar{std::chrono::year(static_cast<int>(digits / 10000)),
                                             std::chrono::month(digits / 100 % 100),
                                             std::chrono::day(digits % 100)};
  if (calendar.ok())
    moment.midnight =
        one_day * static_cast<double>(std::chrono::sys_days(calendar).time_since_epoch().count());
  return moment;
}

std::optional<Moment> Moment::of(const std::string& both) {
  return both.size() > 8 ? of(both.substr(0, 8), both.substr(8)) : std::nullopt;
}

double Moment::since(const Moment& other, double least) const {
  const double apart = of_day - other.of_day;
  if (midnight && other.midnight) return *midnight - *other.midnight + apart;
  return apart - one_day * std::floor((apart - least) / one_day);
}

Moment Moment::in_zone(std::optional<double> local) const {
  return zone && local ? Moment{midnight, of_day + *local - *zone, local} : *this;
}

std::optional<double> zone_from(std::string_view text) {
  std::string digits(text.substr(text.starts_with('+') || text.starts_with('-') ? 1 : 0));
  std::erase(digits, ':');
  const std::int64_t number = digits.size() == 4 ? parse_integer(digits).value_or(-1) : -1;
  if (number < 0 || number > 1400 || number % 100 >= 60) return std::nullopt;
  const std::int64_t minutes = number / 100 * 60 + number % 100;
  return (text.starts_with('-') ? -one_minute : one_minute) * static_cast<double>(minutes);
}

std::optional<double> zone_between(const std::optional<Moment>& plain,
                                   const std::optional<Moment>& zoned) {
  if (!plain || !zoned || !zoned->zone) return std::nullopt;
  constexpr double quarter = one_hour / 4;
  const double ahead = plain->without_date().since(zoned->in_zone(0.0), -10.5 * one_hour);
  if (std::abs(std::remainder(ahead, quarter)) > 1) return std::nullopt;
  // Zones from -12 to +14 hours overlap, so the stated one goes first.
  const bool is_stated = std::abs(std::remainder(ahead - *zoned->zone, one_day)) <= 1;
  return is_stated ? *zoned->zone : quarter * std::round(ahead / quarter);
}

std::optional<Moment> acquisition_start(const FrameTags& tags) {
  std::optional<Moment> start = Moment::of(tags.text(Tag::frame_acquisition_date_time));
  if (!start)
    start = Moment::of(tags.text(Tag::acquisition_date), tags.text(Tag::acquisition_time));
  return start ? start : Moment::of(tags.text(Tag::acquisition_date_time));
}

}  // namespace voxtrain::dicom
