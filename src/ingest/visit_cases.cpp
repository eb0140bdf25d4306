#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/ingest/dataset.hpp"

namespace voxtrain {

void share_cases(Cluster& cluster, std::vector<CaseFiles>& cases) {
  std::vector<std::string> texts;
  std::vector<std::size_t> image_counts;
  for (const CaseFiles& files : cases) {
    texts.insert(texts.end(), {files.name, files.mask.string()});
    texts.insert(texts.end(), files.images.begin(), files.images.end());
    image_counts.push_back(files.images.size());
  }
  cluster.share(texts);
  cluster.share(image_counts);
  cases.clear();
  const std::string* next = texts.data();
  for (const std::size_t count : image_counts) {
    cases.push_back({next[0], {next + 2, next + 2 + count}, next[1]});
    next += 2 + count;
  }
}

std::vector<std::string> visit_cases(Cluster& cluster, const std::string& task,
                                     const std::vector<CaseFiles>& cases,
                                     const std::function<void(std::size_t)>& visit) {
  std::vector<std::string> problems;
  cluster.together([&] {
    Progress progress(task, "cases");
    for (std::int64_t index = cluster.rank(); index < std::ssize(cases); index += cluster.size()) {
      try {
        visit(index);
      } catch (const WriteError&) {
        throw;
      } catch (const Error& error) {
        problems.push_back(concat(cases[index].name, ": ", error.what()));
      }
      cluster.progress();
      progress.update(index + cluster.size(), std::ssize(cases));
    }
  });
  problems = cluster.gather(problems);
  std::ranges::sort(problems);
  return problems;
}

std::string list_problems(const std::vector<std::string>& problems) {
  return concat(counted(std::ssize(problems), "bad case"), ":\n  ", join(problems, "\n  "));
}

}  // namespace voxtrain
