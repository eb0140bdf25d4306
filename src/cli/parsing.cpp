// From words and option files to values by name.
#include <algorithm>
#include <boost/program_options.hpp>
#include <sstream>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/table.hpp"
#include "voxtrain/cli/arguments.hpp"

namespace voxtrain {
namespace {

namespace po = boost::program_options;

po::options_description description_of(const Options& options) {
  po::options_description description("Options", 100, 70);
  for (const auto& [name, value, help] : options) {
    if (*value == '\0') {
      description.add_options()(name, help);
    } else {
      description.add_options()(name, po::value<std::string>()->value_name(value), help);
    }
  }
  return description;
}

std::string without_quotes(const std::string& text) {
  const bool quoted = text.size() >= 2 && (text.front() == '"' || text.front() == '\'') &&
                      text.back() == text.front();
  return quoted ? text.substr(1, text.size() - 2) : text;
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
        values_[option.string_key] = {option.value.empty() ? "true" : option.value.front()};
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
  std::istringstream lines(plain);
  try {
    for (const po::option& option :
         po::parse_config_file(lines, po::options_description(), true).options) {
      std::string name = lower_case(
          trimmed(option.string_key.substr(option.string_key.starts_with("--") ? 2 : 0)));
      std::ranges::replace(name, '_', '-');
      if (std::ranges::count(options_, name, &Option::name) == 0)
        reject_unknown(option.string_key, origin);
      const Value value{without_quotes(trimmed(option.value.front())), origin};
      const Value& kept = values_.try_emplace(name, value).first->second;
      require<UsageError>(kept.origin.empty() || kept.text == value.text, origin, "sets ", name,
                          " twice; remove one of the lines");
    }
  } catch (const po::error& error) {
    fail<UsageError>(origin, error.what(), "; write each option as `name = value`");
  }
}

}  // namespace voxtrain
