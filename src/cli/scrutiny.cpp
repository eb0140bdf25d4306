#include "command.hpp"

namespace voxtrain {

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
