// How long a tracer had decayed at the time that a PET slice's values are for.
#include <cmath>
#include <numbers>

#include "pet.hpp"

namespace voxtrain::dicom {
namespace {

/// A frame's times, all on the scanner's clock.
class DecayClock {
 public:
  explicit DecayClock(const PetFrame& frame) : frame_(frame), tags_(frame.tags) {
    // Where the file does not name its zone, a time that it gives in two ways shows it.
    zone_ = zone_from(tags_.text(Tag::time_zone));
    if (!zone_)
      zone_ = zone_between(Moment::of("", tags_.text(Tag::acquisition_time)),
                           Moment::of(tags_.text(Tag::acquisition_date_time)));
    if (const auto both = dated_injection(); !zone_ && both && both->of_day != 0)
      zone_ = zone_between(timed_injection(), both);
    for (const Tag tag :
         {Tag::decay_date_time, Tag::frame_acquisition_date_time, Tag::frame_reference_date_time,
          Tag::acquisition_date_time, Tag::ge_decay_time, Tag::siemens_decay_time}) {
      if (!zone_) zone_ = Moment::of(tags_.text(tag)).value_or(Moment()).zone;
    }
  }

  [[nodiscard]] std::optional<Moment> series_time() const {
    return local(Moment::of(tags_.text(Tag::series_date), tags_.text(Tag::series_time)));
  }
  [[nodiscard]] std::optional<Moment> acquisition() const {
    return local(acquisition_start(tags_));
  }

  /// When the frame's mean activity was the true one.
  [[nodiscard]] Moment mean_time() const {
    // A converted file's may be no more than the frame's start.
    if (const auto told = date_time(Tag::frame_reference_date_time);
        told && (tags_.text(Tag::decay_correction).empty() || !duration()))
      return *told;
    Moment moment = known_acquisition();
    const double rate = std::numbers::ln2 / frame_.half_life();
    const double decay =
        rate * frame_.within(duration(), Tag::frame_duration, 1, 1000 * one_day) / 1000;
    moment.of_day += std::log(decay / -std::expm1(-decay)) / rate;
    return moment;
  }

  /// That the values of the whole series are corrected to.
  [[nodiscard]] Moment start_time(bool trusts_series_time) const {
    if (const auto told = date_time(Tag::decay_date_time)) return *told;
    if (tags_.text(Tag::decay_correction).empty()) frame_.refuse(Tag::decay_date_time, "missing");
    if (const auto told = makers_time()) return *told;
    const auto series = series_time();
    if (series && trusts_series_time) return *series;

    const auto offset = frame_.number(Tag::frame_reference_time);
    const double early = series ? known_acquisition().since(*series) : 0;
    if (series && early > -1 && !(offset && (is_ges() || duration()))) {
      if (early > one_minute)
        frame_.remarks.emplace(
            Doubt::odd_values,
            "its SUV takes SeriesTime for the start of the scan, though that is before any "
            "acquisition; export it with FrameReferenceTime and ActualFrameDuration");
      return *series;
    }
    // GE counts a frame's reference time to its start, and the others to its mean activity.
    Moment moment = is_ges() ? known_acquisition() : mean_time();
    moment.of_day -= frame_.within(offset, Tag::frame_reference_time, 0, 1000 * one_day) / 1000;
    if (series && std::abs(moment.since(*series)) > one_minute)
      frame_.remarks.emplace(Doubt::converted,
                             "its SeriesTime is not when the scan started, so its SUV goes by the "
                             "frames' own times");
    return moment;
  }

  [[nodiscard]] double seconds_since_injection(const Moment& scan) const {
    const auto [injection, tag, is_midnight] = choose_injection(scan);
    const double half_life = frame_.half_life();
    const bool has_dates = injection.midnight && scan.midnight;
    if (half_life >= long_half_life && !has_dates)
      frame_.refuse(injection.midnight ? Tag::acquisition_date : Tag::injection_date_time,
                    "missing, and the tracer lasts for days");
    const double seconds = uptake(injection, scan);
    if (is_midnight && !(seconds > 0 && seconds < 3 * one_hour))
      frame_.refuse(tag, "exactly midnight, as anonymisers leave it");
    if (!is_possible(seconds))
      frame_.refuse(tag, "absurd beside the scan's time and the tracer's half-life");
    if (has_dates && std::abs(seconds - scan.since(injection)) > 1)
      remark(
          "the dates of its injection and its scan do not fit, so its SUV goes by their times of "
          "day");
    // A dynamic scan may start a little before its injection.
    if (seconds < -2 * one_minute || seconds > std::max(2.5 * half_life, 2 * one_hour))
      remark(concat("its injection is long ", seconds < 0 ? "after" : "before", " its scan; check ",
                    name_of(tag)));
    if (injection.zone && !zone_)
      frame_.remarks.emplace(*injection.zone == 0 ? Doubt::odd_values : Doubt::converted,
                             "its injection has a time zone and its scan has no "
                             "TimezoneOffsetFromUTC, so its SUV takes both to be in one zone");
    return seconds;
  }

 private:
  struct Injection {
    Moment moment;
    Tag tag;
    bool is_midnight;
  };

  void remark(const std::string& text) const { frame_.remarks.emplace(Doubt::odd_values, text); }

  [[nodiscard]] bool is_ges() const { return frame_.is_made_by({"ge", "gems", "gehc", "general"}); }

  [[nodiscard]] std::optional<Moment> local(const std::optional<Moment>& moment) const {
    return moment ? std::optional(moment->in_zone(zone_)) : std::nullopt;
  }
  [[nodiscard]] std::optional<Moment> date_time(Tag tag) const {
    return local(Moment::of(tags_.text(tag)));
  }
  [[nodiscard]] std::optional<Moment> dated_injection() const {
    return Moment::of(text_in(frame_.drug, Tag::injection_date_time));
  }
  [[nodiscard]] std::optional<Moment> timed_injection() const {
    return Moment::of("", text_in(frame_.drug, Tag::injection_time));
  }

  [[nodiscard]] Moment known_acquisition() const {
    const auto start = acquisition();
    if (!start) frame_.refuse(Tag::acquisition_time, "missing");
    return *start;
  }

  /// In milliseconds.
  [[nodiscard]] std::optional<double> duration() const {
    const auto told = frame_.number(Tag::frame_duration);
    return told ? told
                : first_in<double>(tags_.with(Tag::frame_acquisition_duration),
                                   Tag::frame_acquisition_duration);
  }

  [[nodiscard]] std::optional<Moment> makers_time() const {
    std::optional<Moment> told;
    if (is_ges()) told = date_time(Tag::ge_decay_time);
    if (frame_.is_made_by({"siemens", "cps", "cti"})) told = date_time(Tag::siemens_decay_time);
    // Anonymisers shift the standard's dates, and overlook this one.
    auto start = acquisition();
    if (!told || !start || std::abs(told->since(*start)) < one_day / 2) return told;
    start->of_day += told->without_date().since(*start);
    return start;
  }

  [[nodiscard]] bool is_possible(double seconds) const {
    return seconds > -one_hour && seconds < std::max(5 * frame_.half_life(), one_hour / 2);
  }

  /// By their times of day, if their dates do not fit and the tracer is gone within a day.
  [[nodiscard]] double uptake(const Moment& injection, const Moment& scan) const {
    const double seconds = scan.since(injection, -one_hour);
    return is_possible(seconds) || frame_.half_life() >= long_half_life
               ? seconds
               : scan.since(injection.without_date(), -one_hour);
  }

  /// The date-time, unless only the older tag has a sound time.
  [[nodiscard]] Injection choose_injection(const Moment& scan) const {
    const auto dated = dated_injection();
    auto timed = local(timed_injection());
    if (!timed) {
      if (!dated) frame_.refuse(Tag::injection_time, "missing");
      return {dated->in_zone(zone_), Tag::injection_date_time, dated->of_day == 0};
    }
    const std::string date = text_in(frame_.drug, Tag::injection_date_time).substr(0, 8);
    timed->midnight = Moment::of(date, "00").value_or(Moment()).midnight;
    const Injection older{*timed, Tag::injection_time, timed->of_day == 0};
    if (!dated) return older;
    const Injection newer{dated->in_zone(zone_), Tag::injection_date_time, false};
    if (std::abs(timed->without_date().since(newer.moment)) <= one_minute)
      return {newer.moment, newer.tag, dated->of_day == 0 && older.is_midnight};
    if (dated->of_day == 0) return older;
    if (older.is_midnight) return newer;
    const Injection& taken = is_possible(uptake(newer.moment, scan)) ? newer : older;
    remark(concat("gives two times for its injection; its SUV goes by ", name_of(taken.tag)));
    return taken;
  }

  const PetFrame& frame_;
  const FrameTags& tags_;
  std::optional<double> zone_;
};

}  // namespace

bool starts_at_series_time(const std::vector<PetFrame>& frames) {
  double earliest = HUGE_VAL;
  for (const PetFrame& frame : frames) {
    const DecayClock clock(frame);
    const auto series = clock.series_time();
    const auto acquired = clock.acquisition();
    if (series && acquired) earliest = std::min(earliest, acquired->since(*series));
  }
  if (earliest == HUGE_VAL || std::abs(earliest) <= 1) return true;

  // All its frames are corrected to one time, so their own times help only if they agree on it.
  const PetFrame& first = frames.front();
  if (first.tags.text(Tag::decay_correction) != "START") return false;
  const Remarks before = first.remarks;
  const Moment start = DecayClock(first).start_time(false);
  const bool agree = std::ranges::all_of(frames, [&](const PetFrame& frame) {
    return std::abs(DecayClock(frame).start_time(false).since(start)) <= 10;
  });
  first.remarks = before;
  if (agree) return false;
  if (earliest < -one_minute)
    first.refuse(Tag::frame_reference_time,
                 "at odds with the frames' times, and its SeriesTime is after them");
  if (earliest > one_minute)
    first.remarks.emplace(
        Doubt::odd_values,
        "its frames disagree on when the scan started, so its SUV goes by SeriesTime");
  return true;
}

double share_undecayed(const PetFrame& frame, bool trusts_series_time) {
  std::string correction = frame.tags.text(Tag::decay_correction);
  if (const std::string told = frame.tags.text(Tag::is_decay_corrected);
      correction.empty() && !told.empty())
    correction = told == "YES" ? "START" : "NONE";
  if (correction != "START" && correction != "NONE" && correction != "ADMIN")
    frame.refuse(Tag::decay_correction,
                 correction.empty() ? "missing" : "none of START, ADMIN and NONE");
  if (const std::string made = frame.tags.text(Tag::corrections);
      correction != "NONE" && !made.empty() && made.find("DECY") == std::string::npos)
    frame.remarks.emplace(Doubt::odd_values,
                          "its CorrectedImage lacks DECY, but its SUV goes by DecayCorrection, "
                          "which says that it is corrected for decay");
  if (correction == "ADMIN") return 1;
  const DecayClock clock(frame);
  const Moment scan =
      correction == "START" ? clock.start_time(trusts_series_time) : clock.mean_time();
  return std::exp2(-clock.seconds_since_injection(scan) / frame.half_life());
}

}  // namespace voxtrain::dicom
