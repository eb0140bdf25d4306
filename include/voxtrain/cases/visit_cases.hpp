// Work on cases, shared among the ranks.
#pragma once

#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// Every rank's cases, end to end.
std::vector<CaseFiles> gather_cases(Cluster& cluster, const std::vector<CaseFiles>& mine);

/// Collective. The ranks share the calls of `visit(index)`, and an Error in one does not stop the
/// rest. Returns all of them, each as "name: message".
std::vector<std::string> visit_cases(Cluster& cluster, const std::string& task,
                                     const std::vector<CaseFiles>& cases,
                                     const std::function<void(std::size_t)>& visit);

/// The same, for this rank's `own` cases, which other ranks may have too. After an error that ends
/// the command, the rest are only given to `skip`.
std::vector<std::string> visit_own_cases(Cluster& cluster, const std::string& task,
                                         const std::vector<CaseFiles>& cases,
                                         std::span<const std::size_t> own,
                                         const std::function<void(std::size_t)>& visit,
                                         const std::function<void(std::size_t)>& skip);

}  // namespace voxtrain
