// From words and option files to values by name.
#include <algorithm>
#include <boost/program_options.hpp>

#include "arguments.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

namespace po = boost::program_options;

po::options_description description_of(const Options& options) {
  po::options_description description("Options", 100, 70);
  for (const auto& [name, value, help, may_repeat] : options) {
    if (*value == '\0') {
      description.add_options()(name, help);
    } else {
      description.add_options()(name, po::value<std::string>()->value_name(value), help);
    }
  }
  return description;
}

/// Without its quotes and its comment. A # in quotes, or within a path or a name, is no comment.
std::string value_in(const std::string& text, std::string_view kind) {
  const std::string value = trimmed(text);
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t end = value.find(value.front(), 1);
    const std::string rest = end == std::string::npos ? "?" : trimmed(value.substr(end + 1));
    if (rest.empty() || rest.starts_with('#')) return value.substr(1, end - 1);
  }
  constexpr std::array free_texts{"DIR", "FILE", "URL", "RUN", "NAMES", "NAME=HEADER"};
  const bool is_free = std::ranges::count(free_texts, kind) > 0;
  const std::size_t comment =
      is_free ? std::min(text.find(" #"), text.find("\t#")) : text.find('#');
  return trimmed(text.substr(0, comment));
}

}  // namespace

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string describe(const Options& options) { return concat(description_of(options)); }

void Arguments::reject_unknown(const std::string& name, const std::string& origin) const {
  std::vector<std::string> names(options_.size());
  std::ranges::transform(options_, names.begin(), &Option::name);
  const std::string bare =
      split(name.substr(std::min(name.find_first_not_of('-'), name.size())), '=').front();
  const auto nearest = nearest_word(bare, names);
  fail<UsageError>(
      origin, "unknown option ", name,
      nearest ? concat("; did you mean --", *nearest, '?') : "; --help lists the options");
}

bool Arguments::add_repeat(const std::string& name, const Value& value) {
  const auto earlier = values_.find(name);
  if (earlier == values_.end() || earlier->second.origin != value.origin ||
      !std::ranges::find(options_, name, &Option::name)->may_repeat)
    return false;
  earlier->second.text += '\n' + value.text;
  return true;
}

Arguments::Arguments(const std::vector<std::string>& words, Options options)
    : options_(std::move(options)) {
  const po::options_description description = description_of(options_);
  // An abbreviation that works today could become ambiguous in a later release.
  constexpr int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    for (const po::option& option :
         po::command_line_parser(words).options(description).style(style).run().options) {
      if (option.position_key >= 0) {
        operands_.push_back(option.value.front());
      } else {
        const Value value{option.value.empty() ? "true" : option.value.front()};
        if (!add_repeat(option.string_key, value)) values_[option.string_key] = value;
      }
    }
  } catch (const po::unknown_option& error) {
    reject_unknown(error.get_option_name(), "");
  } catch (const po::error& error) {
    fail<UsageError>(error.what(), "; --help lists the options");
  }
}

void Arguments::add_file(const std::string& text, const Path& file) {
  const std::string origin = file.string() + ": ";
  std::string plain;
  try {
    plain = as_utf8(text, file);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  std::ranges::replace(plain, '\r', '\n');
  for (const std::string& raw : split(plain, '\n')) {
    const std::string line = trimmed(raw);
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t equals = line.find('=');
    require<UsageError>(equals != std::string::npos && equals < line.find('#'), origin,
                        "has the line '", abridged(line), "'; write each option as `name = value`");
    const std::string key = trimmed(line.substr(0, equals));
    std::string name = lower_case(trimmed(key.substr(key.starts_with("--") ? 2 : 0)));
    std::ranges::replace(name, '_', '-');
    if (std::ranges::count(options_, name, &Option::name) == 0)
      reject_unknown(abridged(key), origin);
    const auto option = std::ranges::find(options_, name, &Option::name);
    const Value value{value_in(line.substr(equals + 1), option->value), origin};
    if (add_repeat(name, value)) continue;
    const Value& kept = values_.try_emplace(name, value).first->second;
    require<UsageError>(kept.origin.empty() || kept.text == value.text, origin, "sets ", name,
                        " twice; remove one of the lines");
  }
}

}  // namespace voxtrain
