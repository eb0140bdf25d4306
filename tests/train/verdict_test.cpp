#include "voxtrain/train/verdict.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

using Errors = std::vector<float>;
const Freedom all_free{{0.5}, true, {true, true, true}};

/// Cases differ far more than what mirroring does to each. `costs` are by axis and output.
Probes probes_with(const Errors& errors, const std::array<Errors, 3>& costs, Random random) {
  Probes probes;
  for (std::size_t row = 0; row < 20; ++row) {
    const float difficulty = 0.05F * random.normal();
    const auto add_to = [&](Probe& probe, const Errors& more) {
      probe.push_back({row});
      for (std::size_t i = 0; i < errors.size(); ++i)
        probe.back().misses.push_back(
            {errors[i] + difficulty + (more.empty() ? 0 : more[i]) + 0.005F * random.normal()});
    };
    add_to(probes.plain, {});
    for (int axis = 0; axis < 3; ++axis) add_to(probes.mirrored[axis], costs[axis]);
  }
  return probes;
}

Course judged(const Probes& seen, const Probes& unseen, const Freedom& freedom = all_free) {
  Course course;
  judge(course, freedom, seen, unseen);
  return course;
}

TEST(Verdict, MirrorsOnlyWhereUnseenCasesAreSparedTheCost) {
  const Probes seen = probes_with({0.2F}, {{{0.1F}, {0.5F}, {0}}}, Random(1));
  const Probes unseen = probes_with({0.2F}, {{{0}, {0.5F}, {0}}}, Random(2));
  const Course course = judged(seen, unseen);
  EXPECT_TRUE(course.mirror[0] && !course.mirror[1] && course.overfits);
  EXPECT_EQ(course.lopsided, (AxisSet{false, true, false}));
  EXPECT_FALSE(open_axes(course, all_free)[0] || open_axes(course, all_free)[1]);
  EXPECT_EQ(judged(seen, unseen, {{0.5}, true, {false, true, false}}).mirror, AxisSet());
}

TEST(Verdict, DoesNotMirrorForANetworkThatHasLearntNextToNothing) {
  const Probes seen = probes_with({0.5F}, {{{0.008F}, {0.008F}, {0.008F}}}, Random(1));
  EXPECT_EQ(judged(seen, probes_with({0.5F}, {}, Random(2))).mirror, AxisSet());
}

TEST(Verdict, OneAnswerThatDependsOnTheSideOrIsNeverSeenForbidsIt) {
  const Errors usual(10, 0.1F);
  const Probes seen = probes_with(usual, {usual, usual, usual}, Random(1));
  Errors sided(10);
  sided[7] = 0.1F;
  Probes unseen = probes_with(usual, {Errors(), Errors(), sided}, Random(2));
  EXPECT_EQ(judged(seen, unseen).mirror, (AxisSet{true, true, false}));
  for (ProbedSample& sample : unseen.plain) sample.misses[3] = {};
  EXPECT_EQ(judged(seen, unseen).mirror, AxisSet());
}

TEST(Verdict, FindsOverfittingInALopsidedOrganButSeldomInNoise) {
  const std::array<Errors, 3> costs{{{0.4F}, {0.4F}, {0.4F}}};
  int found = 0;
  int imagined = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const Random random(seed);
    const Probes seen = probes_with({0.2F}, costs, random.fork(0));
    const Course worse = judged(seen, probes_with({0.3F}, costs, random.fork(1)));
    const Course alike = judged(seen, probes_with({0.2F}, costs, random.fork(2)));
    ASSERT_TRUE(worse.mirror == AxisSet() && alike.mirror == AxisSet());
    found += worse.overfits ? 1 : 0;
    imagined += alike.overfits ? 1 : 0;
  }
  EXPECT_GT(found, 190);
  EXPECT_LT(imagined, 20);
}

TEST(Course, ChangesOnlyWhatTheRecipeLeavesFree) {
  const Course course =
      parse_course(to_json_text(Course{.overfits = true, .mirror = {true, true, false}}), "text");
  Recipe recipe{.strength = "light"};
  EXPECT_EQ(course.applied_to(recipe).strength, "light");
  EXPECT_EQ(course.applied_to(recipe).augmentation.mirror, AxisSet());
  recipe.freedom = {{0.5}, true, {false, true, true}};
  EXPECT_EQ(course.applied_to(recipe).strength, "strong");
  EXPECT_EQ(course.applied_to(recipe).augmentation.mirror, (AxisSet{false, true, false}));
}

}  // namespace
}  // namespace voxtrain::testing
