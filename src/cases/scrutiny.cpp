#include "voxtrain/cases/scrutiny.hpp"

#include <algorithm>

namespace voxtrain {

void heed(const Doubts& doubts, const Scrutiny& scrutiny, const Path& source) {
  std::vector<std::string> refusals;
  bool is_harmful = false;
  for (const Doubt& doubt : condensed(doubts)) {
    if (scrutiny.refuses(doubt)) refusals.push_back(scrutiny.refusal_of(doubt));
    is_harmful = is_harmful || scrutiny.finds_harm_in(doubt);
  }
  if (refusals.size() == 1 && is_harmful) fail<SharedError>(refusals.front());
  require<SharedError>(refusals.empty(), source.string(), ": has ",
                       counted(std::ssize(refusals), is_harmful ? "doubt" : "warning"), ":\n  ",
                       join(refusals, "\n  "),
                       is_harmful ? "" : "\nCorrect the data, or leave out --strict.");
  tell(doubts);
}

void check_case(const Doubts& doubts, const Scrutiny& scrutiny) {
  std::vector<std::string> refusals;
  bool is_harmful = false;
  for (Doubt doubt : doubts) {
    doubt.cases.clear();
    if (scrutiny.refuses(doubt)) refusals.push_back(scrutiny.refusal_of(doubt));
    is_harmful = is_harmful || scrutiny.finds_harm_in(doubt);
  }
  require(refusals.empty(), join(refusals, "; and "),
          is_harmful ? "" : "; correct it, or leave out --strict");
}

bool is_about_geometry(const Doubt& doubt) {
  return doubt.kind == Doubt::no_geometry || doubt.kind == Doubt::no_spacing;
}

void expect_geometry(Doubts& doubts, const DataPlan& plan) {
  const bool is_at_one_mm = plan.stored_spacing() == Spacing{1, 1, 1};
  for (Doubt& doubt : doubts) {
    if (plan.source.lacks_geometry ? is_about_geometry(doubt)
                                   : is_at_one_mm && doubt.kind == Doubt::no_spacing)
      doubt.kind = Doubt::assumed_geometry;
  }
}

Doubts gather_doubts(Cluster& cluster, const Doubts& mine) {
  struct Head {
    Doubt::Kind kind;
    std::size_t cases;
  };
  std::vector<Head> heads;
  std::vector<std::string> texts;
  for (const auto& [kind, file, text, cases] : mine) {
    heads.push_back({kind, cases.size()});
    texts.insert(texts.end(), {file, text});
    texts.insert(texts.end(), cases.begin(), cases.end());
  }
  texts = cluster.gather(texts);
  Doubts all;
  const std::string* next = texts.data();
  for (const auto& [kind, cases] : cluster.gather(heads)) {
    all.push_back({kind, next[0], next[1], {next + 2, next + 2 + cases}});
    next += 2 + cases;
  }
  return all;
}

}  // namespace voxtrain
