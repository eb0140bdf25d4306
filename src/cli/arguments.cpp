// From an option's text to its value.
#include "arguments.hpp"

#include <algorithm>

#include "command.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {
namespace {

constexpr int largest_count = 1'000'000;

std::optional<int> parse_count(std::string_view text) {
  const std::int64_t value = parse_integer(text).value_or(0);
  return value >= 1 && value <= largest_count ? std::optional(static_cast<int>(value))
                                              : std::nullopt;
}

template <auto parse>
auto above_zero(std::string_view text) {
  const auto value = parse(text);
  return value > 0 ? value : std::nullopt;
}

/// Between commas, x's or spaces. Only one kind separates, so that "1,5x2" is not three numbers.
std::vector<std::string> items_of(const std::string& text) {
  const std::string plain = lower_case(trimmed(text));
  const std::size_t mark = plain.find_first_of(",x");
  std::vector<std::string> items = split(plain, mark == std::string::npos ? ' ' : plain[mark]);
  if (mark == std::string::npos && items.size() > 1) std::erase(items, "");
  for (std::string& item : items) item = trimmed(item);
  return items;
}

template <class Triple, class Parse>
std::optional<Triple> parse_triple(const std::string& text, const Parse& parse) {
  const std::vector<std::string> items = items_of(text);
  if (items.size() != 1 && items.size() != 3) return std::nullopt;
  Triple triple{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const auto value = parse(items[axis % items.size()]);
    if (!value) return std::nullopt;
    triple[axis] = *value;
  }
  return triple;
}

/// `parse` gives nothing for a text that is not `expected`.
template <class Parse>
auto parsed(const Arguments& arguments, const std::string& name, const std::string& expected,
            const Parse& parse) -> decltype(parse(name)) {
  const auto text = arguments.text(name);
  if (!text) return std::nullopt;
  auto value = parse(*text);
  if (!value) arguments.reject(name, expected);
  return value;
}

}  // namespace

void Arguments::reject(const std::string& name, const std::string& expected) const {
  const Value& value = values_.at(name);
  fail<UsageError>(value.origin, "--", name, " cannot be '", value.text, "'; give ", expected);
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? std::optional(found->second.text) : std::nullopt;
}

bool Arguments::flag(const std::string& name) const {
  const std::string value =
      choice(name, {"true", "false", "yes", "no", "on", "off", "1", "0"}).value_or("false");
  return value == "true" || value == "yes" || value == "on" || value == "1";
}

std::optional<std::string> Arguments::choice(const std::string& name,
                                             const std::vector<std::string>& allowed) const {
  return parsed(*this, name, "one of " + join(allowed, ", "), [&](const std::string& text) {
    return std::ranges::count(allowed, lower_case(text)) > 0 ? std::optional(lower_case(text))
                                                             : std::nullopt;
  });
}

std::optional<std::int64_t> Arguments::integer(const std::string& name, std::int64_t least,
                                               std::int64_t most) const {
  return parsed(*this, name, concat("a whole number from ", least, " to ", most),
                [&](const std::string& text) {
                  const auto value = parse_integer(text);
                  return value >= least && value <= most ? value : std::nullopt;
                });
}

std::optional<int> Arguments::count(const std::string& name) const {
  return parsed(*this, name, concat("a whole number from 1 to ", largest_count), parse_count);
}

std::optional<double> Arguments::positive(const std::string& name) const {
  return parsed(*this, name, "a number above 0", above_zero<parse_number>);
}

std::optional<double> Arguments::seconds(const std::string& name) const {
  return parsed(*this, name, "a time such as 90s, 10m or 3h50m", above_zero<parse_seconds>);
}

std::optional<std::int64_t> Arguments::bytes(const std::string& name) const {
  return parsed(*this, name, "a size such as 512M or 2G", above_zero<parse_bytes>);
}

std::vector<int> Arguments::counts(const std::string& name) const {
  const auto parse = [](const std::string& text) -> std::optional<std::vector<int>> {
    std::vector<int> values;
    for (const std::string& item : items_of(text)) {
      values.push_back(parse_count(item).value_or(0));
      if (values.back() == 0) return std::nullopt;
    }
    return values;
  };
  return parsed(*this, name, "whole numbers such as 32,64,128", parse).value_or(std::vector<int>());
}

std::optional<std::vector<std::string>> Arguments::names(const std::string& name) const {
  const auto given = text(name);
  if (!given) return std::nullopt;
  std::vector<std::string> list;
  if (*given == "none") return list;
  for (const std::string& part : split(*given, ',')) list.push_back(trimmed(part));
  std::erase(list, "");
  if (list.empty()) reject(name, "names with commas between, or none");
  return list;
}

std::optional<std::map<std::string, double>> Arguments::numbers_by_name(const std::string& name,
                                                                        double least,
                                                                        double most) const {
  const auto entries = names(name);
  if (!entries) return std::nullopt;
  std::map<std::string, double> numbers;
  for (const std::string& entry : *entries) {
    const std::size_t equals = entry.rfind('=');
    const double number = equals == std::string::npos
                              ? least
                              : parse_number(trimmed(entry.substr(equals + 1))).value_or(least);
    if (!(number > least && number <= most) ||
        !numbers.emplace(trimmed(entry.substr(0, equals)), number).second)
      reject(name, concat("LABEL=NUMBER once for each, with commas between, and numbers above ",
                          least, " up to ", most));
  }
  return numbers;
}

std::optional<Extent> Arguments::extent(const std::string& name) const {
  return parsed(*this, name, "voxels along z, y and x, such as 40x56x40, or along y and x",
                [](const std::string& text) {
                  return parse_triple<Extent>(
                      items_of(text).size() == 2 ? "1x" + join(items_of(text), "x") : text,
                      parse_count);
                });
}

std::optional<Spacing> Arguments::spacing(const std::string& name) const {
  return parsed(*this, name, "millimetres along z, y and x, such as 3x1x1",
                [](const std::string& text) {
                  return parse_triple<Spacing>(text, above_zero<parse_number>);
                });
}

std::optional<AxisSet> Arguments::axes(const std::string& name) const {
  return parsed(*this, name, "none, all, or some of lr, ap and si, such as lr,ap",
                [](const std::string& text) -> std::optional<AxisSet> {
                  const std::string words = lower_case(text);
                  AxisSet chosen{words == "all", words == "all", words == "all"};
                  if (words == "none" || words == "all") return chosen;
                  for (const std::string& item : items_of(text)) {
                    const auto* axis = std::ranges::find(axis_names, item);
                    if (axis == axis_names.end()) return std::nullopt;
                    chosen[axis - axis_names.begin()] = true;
                  }
                  return chosen;
                });
}

Scrutiny scrutiny_from(const Arguments& arguments, bool has_strict) {
  Scrutiny scrutiny{.is_strict = has_strict && arguments.flag("strict")};
  for (const std::string& word : split(arguments.text("allow").value_or(""), ',')) {
    const std::string name = lower_case(trimmed(word));
    if (const auto kind = Doubt::kind_named(name)) {
      scrutiny.allowed.insert(*kind);
    } else if (!name.empty()) {
      arguments.reject("allow", "some of " + join(Doubt::names_of(Severity::harmful), ", "));
    }
  }
  return scrutiny;
}

}  // namespace voxtrain
