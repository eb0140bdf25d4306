#include "voxtrain/plan/channel_plan.hpp"

#include <cctype>

#include "voxtrain/base/text.hpp"

namespace voxtrain {

std::optional<Normalisation> normalisation_named(const std::string& channel_name) {
  std::string name = lower_case(channel_name);
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  if (name == "ct") return Normalisation::clipped;
  if (name == "nonorm") return Normalisation::none;
  if (name == "rescaleto01") return Normalisation::unit_range;
  if (name == "rgbto01") return Normalisation::rgb;
  return std::nullopt;
}

bool is_suv(const std::string& channel_name) { return plain_name(channel_name) == "suv"; }

}  // namespace voxtrain
