#include "../../src/cli/arguments.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

Arguments parse(const std::vector<std::string>& words, const std::string& file = "") {
  Arguments arguments(words, {{"steps", "N", ""},
                              {"patch-size", "ZxYxX", ""},
                              {"mirror-axes", "AXES", ""},
                              {"json", "", ""},
                              {"backup-to", "URL", ""}});
  arguments.add_file(file, "my.conf");
  return arguments;
}

TEST(Arguments, AreReadWholeOrRefused) {
  EXPECT_EQ(parse({"--patch-size", "8 16  4"}).extent("patch-size"), (Extent{8, 16, 4}));
  EXPECT_EQ(parse({"--patch-size", "8 x 16 x 4"}).extent("patch-size"), (Extent{8, 16, 4}));
  EXPECT_EQ(parse({"--patch-size", "256,128"}).extent("patch-size"), (Extent{1, 256, 128}));
  for (const char* text : {"1 6 8 8", "1,5x2", "1 6x8x8"})
    EXPECT_TRUE(
        fails_with([&] { return parse({"--patch-size", text}).extent("patch-size"); }, {text}));
  for (const char* line : {"backup-to = \"a#2\" # b", "backup-to=a#2", "backup-to = a#2 # b"})
    EXPECT_EQ(parse({}, line).text("backup-to"), "a#2");
  EXPECT_EQ(parse({}, "steps=5#0").count("steps"), 5);
}

TEST(Arguments, TakeValuesOfEachForm) {
  const Arguments arguments =
      parse({"in", "--patch-size=40X56x8", "out", "--mirror-axes", "LR, si", "--json"});
  EXPECT_EQ(arguments.operands(), (std::vector<std::string>{"in", "out"}));
  EXPECT_EQ(arguments.extent("patch-size"), (Extent{40, 56, 8}));
  EXPECT_EQ(arguments.axes("mirror-axes"), (AxisSet{true, false, true}));
  EXPECT_TRUE(arguments.flag("json"));
  EXPECT_FALSE(arguments.count("steps"));
}

TEST(Arguments, ReadAnOptionFileAsWindowsSavesItButPreferTheCommandLine) {
  const Arguments arguments =
      parse({"--steps", "5"},
            "\xEF\xBB\xBFsteps = 9\r\n# note\r\n\r\n  Patch_Size =\xC2\xA0\"16\" \r\njson = no");
  EXPECT_EQ(arguments.count("steps"), 5);
  EXPECT_EQ(arguments.extent("patch-size"), (Extent{16, 16, 16}));
  EXPECT_FALSE(arguments.flag("json"));
}

TEST(Arguments, RefuseMistakesWithTheRemedy) {
  EXPECT_TRUE(fails_with([] { parse({"--step", "3"}); },
                         {"unknown option --step", "did you mean --steps"}));
  EXPECT_TRUE(fails_with([] { parse({}, "stpes = 3"); }, {"my.conf", "did you mean --steps"}));
  EXPECT_TRUE(fails_with([] { parse({}, "steps = 3\nsteps = 4"); }, {"my.conf", "twice"}));
  EXPECT_TRUE(fails_with([] { parse({}, "steps 3"); }, {"my.conf", "name = value"}));
  EXPECT_TRUE(fails_with([] { static_cast<void>(parse({}, "steps = 1,000").count("steps")); },
                         {"my.conf", "'1,000'", "whole number"}));
  EXPECT_TRUE(
      fails_with([] { static_cast<void>(parse({"--patch-size", "4x4x4x4"}).extent("patch-size")); },
                 {"40x56x40"}));
}

}  // namespace
}  // namespace voxtrain::testing
