#include "voxtrain/cases/case_files.hpp"

#include <cctype>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain {

std::uint64_t group_hash(const CaseFiles& files) {
  const std::string plain = plain_name(files.group);
  return files.group.empty() ? 0 : Random(0).fork(plain.empty() ? files.group : plain).bits() | 1U;
}

std::optional<std::string> without_channel(const std::string& stem) {
  const std::size_t cut = stem.rfind("_00");
  const bool numbered = cut != std::string::npos && cut > 0 && cut + 5 == stem.size() &&
                        std::isdigit(stem[cut + 3]) != 0 && std::isdigit(stem[cut + 4]) != 0;
  return numbered ? std::optional(stem.substr(0, cut)) : std::nullopt;
}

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
