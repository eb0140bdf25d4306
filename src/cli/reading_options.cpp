#include "reading_options.hpp"

namespace voxtrain {

Options reading_options() {
  return {{"series", "TEXT",
           "in a DICOM folder of several: its number, UID, or part of its description"},
          {"source-spacing", "ZxYxX", "of arrays that carry none, in millimetres"},
          {"source-axes", "AXES", "of arrays, slowest first; c is the channels' (zyx)"}};
}

Reading reading_from(const Arguments& arguments, bool resamples, bool trusts_indices) {
  const std::string axes = lower_case(arguments.text("source-axes").value_or(""));
  const auto is_an_order_of = [&](std::string_view letters) {
    return std::ranges::is_permutation(axes, letters);
  };
  if (std::ranges::none_of(std::array{"", "zyx", "czyx", "yx", "cyx"}, is_an_order_of))
    arguments.reject("source-axes", "an order of z, y, x and perhaps c, such as zyx or xyzc");
  return {.resamples = resamples,
          .trusts_indices = trusts_indices,
          .series = arguments.text("series").value_or(""),
          .geometry = {arguments.spacing("source-spacing"), axes}};
}

std::vector<std::string> channel_names_from(const Arguments& arguments) {
  std::vector<std::string> names;
  if (const auto text = arguments.text("channel-names")) {
    for (const std::string& name : split(*text, ',')) names.push_back(trimmed(name));
  }
  return names;
}

}  // namespace voxtrain
