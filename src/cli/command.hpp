#pragma once

#include <string>

#include "arguments.hpp"
#include "voxtrain/api/session.hpp"
#include "voxtrain/base/doubts.hpp"

namespace voxtrain {

struct Outcome {
  std::string output;  ///< which rank 0 prints
  ExitStatus status = ExitStatus::done;
};

struct Command {
  const char* name;
  const char* operands;  ///< one that ends in "..." may repeat
  const char* summary;
  const char* example;
  Options options;
  /// Collective. Every rank has the same arguments, so all may throw a UsageError alike.
  Outcome (*run)(const Arguments&, api::Session&);
  std::size_t optional_operands = 0;  ///< which it checks itself
};

Command pack_command();
Command train_command();
Command predict_command();
Command serve_command();
Command evaluate_command();
Command summary_command();
Command compare_command();
Command report_command();
Command export_command();
Command inspect_command();
Command convert_command();
Command synth_command();
Command bench_step_command();
Command bench_floor_command();
Command bench_feed_command();
Command bench_allreduce_command();
Command doctor_command();

inline constexpr Option json_option{"json", "", "print JSON"};
inline constexpr Option overwrite_option{"overwrite", "", "replace files that came from elsewhere"};
inline constexpr Option resample_option{
    "resample", "", "bring a case's files that are on other grids onto its first image's"};
inline constexpr Option trust_indices_option{
    "trust-indices", "", "take a mask that has its image's shape to lie on its grid"};
inline constexpr Option strict_option{"strict", "", "make any warning about a case an error"};
inline constexpr Option allow_option{"allow", "KINDS",
                                     "go on despite doubts of these kinds, with commas between"};
inline constexpr Option best_option{"best", "", "use each run's best.h5 instead of its last model"};
inline constexpr Option tolerance_option{"surface-tolerance", "MM", "of surface Dice (1)"};
inline constexpr Option all_components_option{"all-components", "",
                                              "drop no specks of a label that is always one piece"};

inline constexpr Option by_option{"by", "COLUMNS",
                                  "also give the scores for each value of these, such as site,sex"};
inline constexpr Option manifest_option{
    "manifest", "FILE",
    "a table of the cases that has those columns (the store's, or the references)"};

/// Empty if `manifest_option` was not given.
inline Path manifest_from(const Arguments& arguments) {
  require<UsageError>(arguments.text("by") || !arguments.text("manifest"),
                      "--manifest is where --by finds its columns; give --by too");
  return arguments.text("manifest").value_or("");
}

/// From `allow_option`, and `strict_option` if the command has it.
Scrutiny scrutiny_from(const Arguments& arguments, bool has_strict = true);

}  // namespace voxtrain
