#include "voxtrain/report/page.hpp"

#include "train/small_store.hpp"
#include "voxtrain/scores/answer_scores.hpp"
#include "voxtrain/scores/mask_scores.hpp"

namespace voxtrain::testing {
namespace {

TEST(Report, KeepsNamesThatHoldMarkupAsText) {
  Scores scores = answer_scores(tasks::Classification(), {"<case>", "{{ 6 * 7 }}"},
                                {"<label a='\"'>", "caf\xe9 & co"}, std::array{1.F, 0.F, 1.F, 0.F});
  add_true_class(scores, 0);
  add_true_class(scores, 1);
  Results results{.evaluation = Evaluation{scores}};
  results.settings.network = small_store().plan.network;
  results.settings.network.task = scores.task;
  results.settings.length.steps = 1;

  const std::string page = report_page("<run>", results);
  for (const char* text : {"<h1>&lt;run&gt;</h1>", "<td>&lt;case&gt;</td>", "<td>{{ 6 * 7 }}</td>",
                           "<th>&lt;label a=&apos;&quot;&apos;&gt;</th>", "<th>café &amp; co</th>"})
    EXPECT_NE(page.find(text), std::string::npos) << text;
  for (const char* markup : {"<run", "<case", "<label"})
    EXPECT_EQ(page.find(markup), std::string::npos) << markup;
}

TEST(Report, ShowsFoldsThatDrewDifferentChannels) {
  Evaluation evaluation{mask_scores({"a", "b", "c"}, {{"organ", {1}}}, {}, 1)};
  for (const auto& [row, channel] : {std::pair{0, 0}, {1, 0}, {1, 1}, {2, 0}})
    evaluation.snapshots.push_back({.case_index = row,
                                    .channel = channel,
                                    .extent = {2, 2, 2},
                                    .sizes = {{{2, 2}, {2, 2}, {2, 2}}}});
  Results results{.evaluation = evaluation};
  results.settings.network = small_store().plan.network;
  results.settings.length.steps = 1;
  EXPECT_TRUE(mentions(report_page("run", results), {"Best: a", "Median: b", "Worst: c"}));
}

}  // namespace
}  // namespace voxtrain::testing
