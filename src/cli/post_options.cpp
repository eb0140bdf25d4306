#include "post_options.hpp"

namespace voxtrain {

Options post_options() {
  return {
      {"keep-largest", "LABELS", "keep only the largest piece of each of these; or none"},
      {"least-volume", "LIST", "drop smaller pieces, such as tumour=0.5, in mL or pixels; or none"},
      {"threshold", "LIST",
       "take a label where it is more likely than this, such as tumour=0.3; or none"}};
}

PostChoices post_choices_from(const Arguments& arguments) {
  return {arguments.names("keep-largest"), arguments.numbers_by_name("least-volume", 0, 1e9),
          arguments.numbers_by_name("threshold", 0, 0.999999)};
}

}  // namespace voxtrain
