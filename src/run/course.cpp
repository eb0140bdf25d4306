#include "voxtrain/run/course.hpp"

#include "voxtrain/plan/json.hpp"

namespace voxtrain {

// The keys are the members' names, so renaming a member changes the format of checkpoints.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Course, checkups, set_aside, overfits, mirror, lopsided,
                                   findings)

void Course::go_on_unmeasured(const Freedom& freedom, const std::string& cause) {
  set_aside.clear();
  if (freedom.is_empty()) return;
  overfits = true;
  findings.push_back(
      concat(cause, ", so the run cannot measure itself",
             freedom.strengthens ? "; augmentation is strong" : "",
             freedom.may_mirror != AxisSet() ? "; give --mirror-axes if it may mirror more" : ""));
}

Recipe Course::applied_to(Recipe recipe) const {
  if (overfits && recipe.freedom.strengthens) recipe.set_strength("strong");
  for (int axis = 0; axis < 3; ++axis) {
    if (mirror[axis] && recipe.freedom.may_mirror[axis]) recipe.augmentation.mirror[axis] = true;
  }
  return recipe;
}

std::string to_json_text(const Course& course) { return json_text(nlohmann::json(course)); }

Course parse_course(const std::string& text, const std::string& source) try {
  return nlohmann::json::parse(text).get<Course>();
} catch (const std::exception& error) {
  fail(source, ": its course is damaged (", error.what(), "); restore the file from a copy");
}

}  // namespace voxtrain
