#include "reading_options.hpp"
#include <regex>
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {

namespace {

ColumnTitles columns_from(const Arguments& arguments) {
  static const std::regex choice(
      R"re( *(image(?:_\d+)?|mask|full_mask|labels_drawn|source|class|case|group|fold|split|value|(?:finding|value)_[^=]+?) *= *(["']?)(.+?)\2 *)re",
      std::regex::icase);
  ColumnTitles columns;
  const auto lines = arguments.text("column");
  for (const std::string& line : lines ? split(*lines, '\n') : std::vector<std::string>()) {
    std::smatch parts;
    if (line.size() > 1000 || !std::regex_match(line, parts, choice))
      arguments.reject("column",
                       "NAME=HEADER, where NAME is a manifest's column, such as image, "
                       "mask, class, group or finding_Effusion");
    // The name of a finding or a value keeps its capitals.
    std::string name = parts.str(1);
    name.replace(0, name.find('_'), lower_case(name.substr(0, name.find('_'))));
    if (lower_case(name) == "labels_drawn") name = "labels_drawn";
    if (!columns.emplace(name, name_as_utf8(parts.str(3))).second)
      arguments.reject("column", "each NAME only once");
  }
  return columns;
}

}  // namespace

Options reading_options() {
  return {{"series", "TEXT",
           "in a DICOM folder of several: its number, UID, or part of its description"},
          {"source-spacing", "ZxYxX", "of arrays and pictures that carry none, in millimetres"},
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
          .geometry = {arguments.spacing("source-spacing"), axes},
          .columns = columns_from(arguments)};
}

std::vector<std::string> channel_names_from(const Arguments& arguments) {
  std::vector<std::string> names;
  if (const auto text = arguments.text("channel-names")) {
    for (const std::string& name : split(*text, ',')) names.push_back(trimmed(name));
  }
  return names;
}

}  // namespace voxtrain
