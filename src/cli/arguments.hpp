#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/base/files.hpp"

namespace voxtrain {

struct Option {
  const char* name;
  const char* value;  ///< as the help shows it; empty for a switch
  const char* help;
  bool may_repeat = false;  ///< its values are then the lines of its text
};

using Options = std::vector<Option>;

Options operator+(Options first, const Options& second);

/// The options as a table for `--help`.
std::string describe(const Options& options);

/// A command's parsed words. A getter gives nothing for an option that was left out, and throws a
/// UsageError for a value of the wrong form.
class Arguments {
 public:
  Arguments(const std::vector<std::string>& words, Options options);

  /// Adds the `name = value` lines of an option file. The command line wins over them.
  void add_file(const std::string& text, const Path& file);

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
  [[nodiscard]] bool flag(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> choice(const std::string& name,
                                                  const std::vector<std::string>& allowed) const;
  [[nodiscard]] std::optional<std::int64_t> integer(const std::string& name, std::int64_t least,
                                                    std::int64_t most) const;
  /// From 1 to a million.
  [[nodiscard]] std::optional<int> count(const std::string& name) const;
  [[nodiscard]] std::optional<double> positive(const std::string& name) const;
  [[nodiscard]] std::optional<double> seconds(const std::string& name) const;
  [[nodiscard]] std::optional<std::int64_t> bytes(const std::string& name) const;
  /// "32,64"; empty if left out.
  [[nodiscard]] std::vector<int> counts(const std::string& name) const;
  /// "a,b", or "none" for an empty list.
  [[nodiscard]] std::optional<std::vector<std::string>> names(const std::string& name) const;
  /// "liver=2,spleen=0.5", each within (least, most], or "none".
  [[nodiscard]] std::optional<std::map<std::string, double>> numbers_by_name(
      const std::string& name, double least, double most) const;
  /// "40x56x40", or one number for all three.
  [[nodiscard]] std::optional<Extent> extent(const std::string& name) const;
  [[nodiscard]] std::optional<Spacing> spacing(const std::string& name) const;
  [[nodiscard]] std::optional<AxisSet> axes(const std::string& name) const;

  [[noreturn]] void reject(const std::string& name, const std::string& expected) const;

 private:
  struct Value {
    std::string text;
    std::string origin;  ///< the option file, if it came from one
  };

  [[noreturn]] void reject_unknown(const std::string& name, const std::string& origin) const;

  /// Returns whether the option may repeat, and so has taken the value as a further line.
  bool add_repeat(const std::string& name, const Value& value);

  Options options_;
  std::map<std::string, Value> values_;
  std::vector<std::string> operands_;
};

}  // namespace voxtrain
