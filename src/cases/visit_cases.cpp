#include "voxtrain/cases/visit_cases.hpp"

#include <algorithm>
#include <numeric>

#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/shared_values.hpp"

namespace voxtrain {

std::vector<CaseFiles> gather_cases(Cluster& cluster, const std::vector<CaseFiles>& mine) {
  return gather_values(cluster, mine);
}

std::vector<std::string> visit_cases(Cluster& cluster, const std::string& task,
                                     const std::vector<CaseFiles>& cases,
                                     const std::function<void(std::size_t)>& visit) {
  // A run for each rank, since neighbours may lie in one file.
  const auto [first, last] = cluster.share_of(std::ssize(cases));
  std::vector<std::size_t> own(last - first);
  std::iota(own.begin(), own.end(), first);
  return visit_own_cases(cluster, task, cases, own, visit, [](std::size_t /*index*/) {});
}

std::vector<std::string> visit_own_cases(Cluster& cluster, const std::string& task,
                                         const std::vector<CaseFiles>& cases,
                                         std::span<const std::size_t> own,
                                         const std::function<void(std::size_t)>& visit,
                                         const std::function<void(std::size_t)>& skip) {
  std::vector<std::string> problems;
  cluster.together([&] {
    Progress progress(task, "cases");
    for (std::size_t done = 0; const std::size_t index : own) {
      ++done;
      try {
        if (const auto problem = problem_in(cases[index], [&] { visit(index); }))
          problems.push_back(concat(cases[index].name, ": ", *problem));
      } catch (const std::exception&) {
        std::ranges::for_each(own.subspan(done), skip);
        throw;
      }
      cluster.progress();
      progress.update(static_cast<std::int64_t>(done * cases.size() / own.size()),
                      std::ssize(cases));
    }
  });
  problems = cluster.gather(problems);
  std::ranges::sort(problems);
  problems.erase(std::ranges::unique(problems).begin(), problems.end());
  return problems;
}

}  // namespace voxtrain
