#include <algorithm>
#include <numeric>

#include "voxtrain/base/log.hpp"
#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

std::optional<std::string> problem_in(const CaseFiles& files,
                                      const std::function<void()>& work) try {
  work();
  return std::nullopt;
} catch (const WriteError&) {
  throw;
} catch (const Error& error) {
  return error.what();
} catch (const std::filesystem::filesystem_error& error) {
  return concat(error.path1().string(), ": cannot be read (", error.code().message(),
                "); check the path");
} catch (const std::bad_alloc&) {
  return too_large_for_memory(files);
}

std::vector<CaseFiles> gather_cases(Cluster& cluster, const std::vector<CaseFiles>& mine) {
  struct Numbers {
    std::size_t images;
    std::uint64_t record_offset;
    std::int64_t fold;
  };
  std::vector<std::string> texts;
  std::vector<Numbers> numbers;
  for (const CaseFiles& files : mine) {
    texts.insert(texts.end(), {files.name, files.mask.string(), files.class_name, files.group});
    texts.insert(texts.end(), files.images.begin(), files.images.end());
    numbers.push_back({files.images.size(), files.record_offset, files.fold.value_or(-1)});
  }
  texts = cluster.gather(texts);
  std::vector<CaseFiles> all;
  const std::string* next = texts.data();
  for (const auto& [images, record_offset, fold] : cluster.gather(numbers)) {
    all.push_back({next[0],
                   {next + 4, next + 4 + images},
                   next[1],
                   next[2],
                   next[3],
                   fold < 0 ? std::nullopt : std::optional(static_cast<int>(fold)),
                   record_offset});
    next += 4 + images;
  }
  return all;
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

std::string too_large_for_memory(const CaseFiles& files) {
  return files.images.front().string() +
         ": is too large for the memory; check its spacing, crop it, or give the job more";
}

std::string list_problems(const std::vector<std::string>& problems) {
  std::string list = counted(std::ssize(problems), "bad case") + ':';
  for (const std::string& problem : problems) list += "\n  " + abridged(problem, 2000);
  return list;
}

}  // namespace voxtrain
