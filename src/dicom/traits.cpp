// Where the standard and each maker say which volume of its series a slice belongs to.
#include <cmath>

#include "clock.hpp"
#include "dicom.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::dicom {
namespace {

/// A tag that is no number only fails to tell slices apart.
class TraitReader {
 public:
  explicit TraitReader(const FrameTags& tags)
      : tags_(tags), types_(split(tags.text(Tag::frame_type), '\\')) {
    if (tags.text(Tag::frame_type).empty()) types_ = split(tags.text(Tag::image_type), '\\');
    types_.push_back(tags.text(Tag::complex_component));
    for (std::string& type : types_) type = trimmed(type);
  }

  [[nodiscard]] double written(Tag tag) const {
    const std::string text = tags_.text(tag);
    const std::size_t start = text.starts_with('+') ? 1 : 0;
    return finite(parse_number(trimmed(text.substr(start, text.find('\\') - start))).value_or(0));
  }

  template <class Value>
  [[nodiscard]] double binary(Tag tag, std::size_t index = 0) const {
    const std::vector<Value> values = values_in<Value>(tags_.with(tag), tag);
    return index < values.size() ? finite(values[index]) : 0;
  }

  [[nodiscard]] double word(Tag tag) const { return number_for(tags_.text(tag)); }
  [[nodiscard]] double image_type() const { return number_for(join(types_, "\\")); }

  /// From 1, the first of `kinds` that the image's type has a word of.
  [[nodiscard]] double type_among(
      std::initializer_list<std::initializer_list<const char*>> kinds) const {
    for (int rank = 1; const auto& words : kinds) {
      if (std::ranges::find_first_of(types_, words) != types_.end()) return rank;
      ++rank;
    }
    return 0;
  }

  [[nodiscard]] double b_value() const {
    // GE may add a multiple of 10⁹.
    return any_of({binary<double>(Tag::b_value), binary<float>(Tag::philips_b_value),
                   written(Tag::siemens_b_value), std::fmod(written(Tag::ge_b_value), 1e9),
                   finite(siemens_vector(tags_, "B_value", 1).value_or(Point())[0])});
  }

  [[nodiscard]] Point gradient() const {
    const auto vector = [&](Tag tag) {
      return Point{binary<double>(tag, 0), binary<double>(tag, 1), binary<double>(tag, 2)};
    };
    const Point of_ge{written(Tag::ge_gradient_x), written(Tag::ge_gradient_y),
                      written(Tag::ge_gradient_z)};
    for (const Point& told :
         {vector(Tag::gradient_direction), vector(Tag::siemens_gradient),
          Point{binary<float>(Tag::philips_gradient_x), binary<float>(Tag::philips_gradient_y),
                binary<float>(Tag::philips_gradient_z)},
          siemens_vector(tags_, "DiffusionGradientDirection", 3).value_or(Point()),
          b_value() > 0 ? of_ge : Point()}) {  // other sequences put other things there
      if (finite(length(told)) > 0) return told;
    }
    return {};
  }

  /// The control, its label, and then the image without either.
  [[nodiscard]] double spin_label() const {
    const std::string told =
        tags_.text(Tag::spin_labelling_context) + tags_.text(Tag::philips_label);
    return told.empty() ? 0 : static_cast<double>(std::string_view("CLM").find(told.front()) + 1);
  }

  /// The first that is there.
  static double any_of(std::initializer_list<double> values) {
    const auto* found = std::ranges::find_if(values, [](double value) { return value != 0; });
    return found == values.end() ? 0 : *found;
  }

 private:
  static double finite(double value) { return std::isfinite(value) ? value : 0; }
  static double number_for(const std::string& text) {
    return text.empty() ? 0 : static_cast<double>(Random(0).fork(text).bits() >> 16U);
  }

  const FrameTags& tags_;
  std::vector<std::string> types_;
};

}  // namespace

Traits::Values traits_of(const FrameTags& tags, int frame) {
  using enum Traits::Key;
  const TraitReader own(tags);
  const auto any_of = TraitReader::any_of;
  Traits::Values traits{};
  traits[time_point] =
      any_of({own.binary<std::uint32_t>(Tag::temporal_index), own.written(Tag::temporal_position)});
  traits[trigger_time] =
      any_of({own.binary<double>(Tag::cardiac_delay), own.written(Tag::trigger_time)});
  traits[cardiac_phase] =
      any_of({own.binary<float>(Tag::cardiac_percentage), own.written(Tag::philips_phase)});
  traits[breathing_phase] = any_of(
      {own.binary<float>(Tag::respiratory_percentage), own.binary<double>(Tag::respiratory_delay)});
  traits[echo_time] =
      any_of({own.binary<double>(Tag::effective_echo_time), own.written(Tag::echo_time)});
  traits[echo_number] = own.written(Tag::echo_number);
  traits[inversion_time] =
      any_of({own.binary<double>(Tag::inversion_times), own.written(Tag::inversion_time)});
  traits[b_value] = own.b_value();
  traits[complex_part] =
      any_of({own.type_among({{"P", "PHASE"}, {"R", "REAL"}, {"I", "IMAGINARY"}}),
              own.binary<std::int16_t>(Tag::ge_image_type)});
  traits[dixon_part] = own.type_among(
      {{"W", "WATER"}, {"F", "FAT"}, {"IP", "IN_PHASE"}, {"OP", "OPP_PHASE", "OUT_OF_PHASE"}});
  traits[spin_label] = own.spin_label();
  traits[flip_angle] = own.written(Tag::flip_angle);
  traits[repetition_time] = own.written(Tag::repetition_time);
  traits[energy] = any_of({own.binary<double>(Tag::monoenergy), own.written(Tag::tube_voltage)});

  traits[philips_volume] = own.written(Tag::philips_volume_number);
  traits[philips_b_number] = own.written(Tag::philips_b_number);
  traits[philips_gradient] = own.written(Tag::philips_gradient_number);
  traits[acquisition_number] = any_of({own.binary<std::uint16_t>(Tag::frame_acquisition_number),
                                       own.written(Tag::acquisition_number)});
  const Moment start = acquisition_start(tags).value_or(Moment());
  traits[acquisition_time] = start.midnight.value_or(0) + start.of_day;
  traits[instance_number] = own.written(Tag::instance_number);
  traits[frame_number] = frame;

  std::ranges::copy(own.gradient(), &traits[gradient_x]);
  traits[image_type] = own.image_type();
  traits[kernel] = own.word(Tag::kernel);
  traits[sequence] = own.word(Tag::sequence_name);
  traits[coil] = own.word(Tag::siemens_coil);
  traits[stack] = own.word(Tag::stack);
  for (std::size_t key = first_dimension; key < keys; ++key)
    traits[key] = own.binary<std::uint32_t>(Tag::dimension_indices, key - first_dimension);
  return traits;
}

}  // namespace voxtrain::dicom
