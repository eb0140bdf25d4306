#include "voxtrain/cluster/shared_doubts.hpp"

#include "voxtrain/cluster/shared_values.hpp"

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

Doubts gather_doubts(Cluster& cluster, const Doubts& mine) { return gather_values(cluster, mine); }

}  // namespace voxtrain
