#include "voxtrain/cases/audit.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "voxtrain/base/floats.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

using Measured = std::span<const float>;

/// Air and fat lie far below this in Hounsfield units, and nothing does in most other images.
constexpr float no_negatives = -50;

std::string brief(double value) { return concat(std::setprecision(4), value); }

/// Above 1 if `value` is beyond the quartiles both by Tukey's outer fence and by `least_factor`.
double oddness(double value, const Quartiles& norm, double least_factor) {
  const double beyond = std::fmax(std::log(value / norm.high), std::log(norm.low / value));
  const double degree =
      beyond / std::fmax(3.0 * std::log(norm.high / norm.low), std::log(least_factor));
  return std::isnan(degree) ? 0 : degree;
}

/// A measure by which two channels or two labels can be told apart.
struct Trait {
  std::size_t offset;
  double least_spread;
  bool is_ratio = false;
};

class Comparison {
 public:
  /// `others` names what the norms are of. Geometry may differ by the usual factors to the power of
  /// `leniency`.
  Comparison(const DataPlan& plan, std::span<const Quartiles> norms, std::string others,
             double leniency)
      : plan_(plan), norms_(norms), others_(std::move(others)), leniency_(leniency) {}

  [[nodiscard]] std::vector<Oddity> of_scan(Measured row) const {
    std::vector<Oddity> found;
    if (!compare_sides(row, Measures::spacing(0), 1.9, "spacing", found))
      compare_sides(row, Measures::size(0), 2.5, "size", found);
    const auto name = [&](std::size_t i) { return plan_.channels[i].name; };
    constexpr std::array traits{Trait{Measures::width, 0.5, true}, Trait{Measures::balance, 0.08}};
    if (const auto pair = swapped(row, 0, plan_.channels.size(), Measures::channel, traits)) {
      found.push_back({"channels that look swapped",
                       concat("its channels ", pair->first, " (", name(pair->first), ") and ",
                              pair->second, " (", name(pair->second), ") look swapped, beside ",
                              others_, "; check their order"),
                       1, Doubt::swapped_channels});
      return found;
    }
    for (std::size_t i = 0; i < plan_.channels.size(); ++i) compare_channel(row, i, found);
    return found;
  }

  [[nodiscard]] std::vector<Oddity> of_mask(Measured row, const Measures& layout,
                                            const std::vector<double>& presence) const {
    const auto volume = [&](std::size_t i) { return row[layout.label(i) + Measures::volume]; };
    const auto name = [&](std::size_t i) {
      return concat(plan_.labels[i].value, " (", plan_.labels[i].name, ')');
    };
    double foreground = 0;
    for (std::size_t i = 1; i < layout.labels; ++i) foreground += std::fmax(volume(i), 0);
    if (foreground == 0) return {{"an empty mask", "its mask is empty"}};
    if (row[layout.ignored_share()] > 0) return {};  // scribbles have no usual size or place
    if (!(volume(0) > 0.001 * foreground))
      return {{"no background", "its mask is all foreground; check the background's value"}};
    constexpr std::array traits{Trait{Measures::volume, 0.5, true}, Trait{Measures::z, 3},
                                Trait{Measures::y, 3}, Trait{Measures::x, 3},
                                Trait{Measures::brightness, 0.04}};
    const auto place = [&](std::size_t i) { return layout.label(i); };
    // Places are from the middle of all labels, which moves where some were not drawn.
    const bool are_all_drawn =
        std::ranges::none_of(presence, [](double share) { return std::isnan(share); });
    if (const auto pair = swapped(row, 1, layout.labels, place,
                                  std::span(traits).first(are_all_drawn ? traits.size() : 1)))
      return {{"labels that look swapped",
               concat("its labels ", name(pair->first), " and ", name(pair->second),
                      " look swapped, by their size, place or brightness in ", others_)}};
    std::vector<Oddity> found;
    std::vector<std::string> lacking;
    const double unit = plan_.is_in_pixels() ? 1000 : 1;
    for (std::size_t i = 1; i < layout.labels; ++i) {
      const Quartiles& norm = norms_[layout.label(i) + Measures::volume];
      if (std::isnan(volume(i)) && presence[i] >= 0.9) lacking.push_back(name(i));
      if (const double degree = oddness(volume(i), norm, 8); degree > 1)
        found.push_back({"a label of unusual volume",
                         concat("its label ", name(i), " has ", brief(unit * volume(i)),
                                plan_.is_in_pixels() ? " px" : " mL", ", and in ", others_,
                                " about ", brief(unit * norm.median)),
                         degree});
    }
    if (!lacking.empty())
      found.push_back({"a label missing", concat("it lacks label ", some_of(lacking),
                                                 ", which nearly all other cases have")});
    return found;
  }

 private:
  bool compare_sides(Measured row, std::size_t first, double least_factor, const std::string& what,
                     std::vector<Oddity>& found) const {
    double degree = 0;
    std::array<std::string, 3> own;
    std::array<std::string, 3> usual;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const Quartiles& norm = norms_[first + axis];
      degree =
          std::max(degree, oddness(row[first + axis], norm, std::pow(least_factor, leniency_)));
      own[axis] = brief(row[first + axis]);
      usual[axis] = brief(norm.median);
    }
    if (degree <= 1) return false;
    found.push_back(
        {"an unusual " + what,
         concat("its ", what, " is ", join(own, "x"), plan_.is_in_pixels() ? " px" : " mm",
                ", and that of ", others_, " about ", join(usual, "x"), "; check its header"),
         degree});
    return true;
  }

  void compare_channel(Measured row, std::size_t index, std::vector<Oddity>& found) const {
    const ChannelPlan& channel = plan_.channels[index];
    const float low = row[Measures::channel(index) + Measures::low];
    const float width = row[Measures::channel(index) + Measures::width];
    const float median = low + width * row[Measures::channel(index) + Measures::balance];
    const Quartiles& lows = norms_[Measures::channel(index) + Measures::low];
    const Quartiles& widths = norms_[Measures::channel(index) + Measures::width];
    const auto add = [&](const char* kind, const char* verdict, Doubt::Kind to_a_model,
                         double degree = 1) {
      found.push_back({kind,
                       concat("its channel ", index, " (", channel.name, ") ", verdict,
                              ": most values are from ", brief(low), " to ", brief(low + width),
                              std::isnan(lows.median)
                                  ? ""
                                  : concat(", and in ", others_, " from ", brief(lows.median),
                                           " to ", brief(lows.median + widths.median))),
                       degree, to_a_model});
    };
    const bool is_ct = normalisation_named(channel.name) == Normalisation::clipped;
    const bool lacks_negatives = std::isnan(lows.high)
                                     ? channel.normalisation == Normalisation::clipped &&
                                           low > no_negatives &&
                                           (channel.low < no_negatives || median > channel.high ||
                                            low + width < channel.mean)
                                     : is_not_hounsfield(low, lows.high);
    // A channel that is scaled case by case may come in any unit.
    const bool has_unit =
        is_ct || is_suv(channel.name) || normalisation_named(channel.name) == Normalisation::none;
    const double degree = oddness(width, widths, has_unit ? 6 : std::pow(30, leniency_));
    if (width == 0) {
      if (widths.median != 0) add("a blank channel", "is blank", Doubt::odd_scan);
    } else if (is_ct && lacks_negatives) {
      add("CT that is not in Hounsfield units", "is not in Hounsfield units, or is not CT",
          Doubt::modality);
    } else if (lows.low > no_negatives && low < -500 && low > -1100) {
      add("air at -1000, unlike the rest", "looks like CT in Hounsfield units", Doubt::modality);
    } else if (degree > 1) {
      add("unusual intensities", "is on another scale",
          has_unit ? Doubt::intensity_scale : Doubt::odd_scan, degree);
    }
  }

  /// Two of the parts [first, last), of which each is far from its own norms and near the other's.
  template <class Place>
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> swapped(
      Measured row, std::size_t first, std::size_t last, const Place& place,
      std::span<const Trait> traits) const {
    for (std::size_t a = first; a < last; ++a) {
      for (std::size_t b = a + 1; b < last; ++b) {
        double as_given = 0;
        double exchanged = 0;
        for (const auto& [offset, least_spread, is_ratio] : traits) {
          const auto scaled = [&](double value) { return is_ratio ? std::log(value) : value; };
          // The nearer quartile, so that many swapped cases do not hide one another.
          const auto spread_of = [&](const Quartiles& norm) {
            return std::min(scaled(norm.high) - scaled(norm.median),
                            scaled(norm.median) - scaled(norm.low));
          };
          const Quartiles& of_a = norms_[place(a) + offset];
          const Quartiles& of_b = norms_[place(b) + offset];
          const double spread = least_spread + 2 * (spread_of(of_a) + spread_of(of_b));
          const double usual = (scaled(of_a.median) - scaled(of_b.median)) / spread;
          const double own =
              (scaled(row[place(a) + offset]) - scaled(row[place(b) + offset])) / spread;
          if (!(std::abs(usual) > 2)) continue;
          as_given += std::abs(own - usual);
          exchanged += std::abs(own + usual);
        }
        if (as_given > 3 * exchanged) return std::pair(a, b);
      }
    }
    return std::nullopt;
  }

  const DataPlan& plan_;
  std::span<const Quartiles> norms_;
  std::string others_;
  double leniency_;
};

}  // namespace

bool is_not_hounsfield(double low, double others_low) {
  return others_low < no_negatives && low > std::fmax(no_negatives, others_low / 8);
}

std::vector<Oddity> audit_case(std::span<const float> row, const DataPlan& plan,
                               const std::vector<Quartiles>& norms, const Measures& layout,
                               const std::vector<double>& presence) {
  const Comparison comparison(plan, norms, "most cases", 1);
  std::vector<Oddity> found = comparison.of_scan(row);
  // A wrong spacing is the cause of whatever is odd in the volumes.
  if (layout.labels > 0 && (found.empty() || found.front().kind != "an unusual spacing"))
    append(found, comparison.of_mask(row, layout, presence));
  return found;
}

Doubts audit_scan(const Scan& scan, const DataPlan& plan, std::vector<Quartiles> norms) {
  const bool has_norms = norms.size() == Measures{plan.channels.size()}.of_scan();
  if (!has_norms) {
    const bool is_usual = traits_of(plan.network.task).is_dense;  // whole scans are coarsened
    const float unknown = std::nanf("");
    norms.assign(Measures{plan.channels.size()}.of_scan(), {unknown, unknown, unknown});
    for (int axis = 0; axis < 3; ++axis) {
      const auto spacing = static_cast<float>(plan.stored_spacing()[axis]);
      norms[Measures::spacing(axis)] = {is_usual ? spacing : unknown, spacing, spacing};
    }
  }
  Doubts doubts;
  for (const Oddity& oddity :
       Comparison(plan, norms, "the training cases", has_norms ? 2 : 3).of_scan(measures_of(scan)))
    doubts.push_back(
        doubt_of({}, oddity.to_a_model, oddity.text,
                 oddity.to_a_model == Doubt::modality || oddity.to_a_model == Doubt::intensity_scale
                     ? "; give a scan like those"
                     : ""));
  for (std::size_t i = 0; i < plan.channels.size(); ++i) {
    const ChannelPlan& channel = plan.channels[i];
    if (normalisation_named(channel.name) != Normalisation::none) continue;
    const double limit = largest_half * channel.deviation;
    const auto count = std::ranges::count_if(scan.channels[i].values,
                                             [&](float value) { return std::abs(value) > limit; });
    if (count > 0)
      doubts.push_back(doubt_of({}, Doubt::odd_scan, "its channel ", i, " (", channel.name,
                                ") has ", counted(count, "voxel"), " beyond ", limit,
                                ", which are clipped to that"));
  }
  return doubts;
}

}  // namespace voxtrain
