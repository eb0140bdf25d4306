// What Linux says about the machine, and about this process's share of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace voxtrain {

std::string host_name();
std::optional<std::string> environment(const char* name);
std::optional<std::int64_t> environment_integer(const char* name);

/// Bytes that can still be allocated, within the node's memory and the job's cgroup limit.
std::int64_t available_memory();
/// What `ulimit -v` leaves this process, which some schedulers use in place of a cgroup.
std::int64_t available_addresses();
/// Refuses work on `source` that needs more than that, before the kernel kills the job for it.
void check_memory(double bytes, const std::string& source, const std::string& work);
std::int64_t peak_resident_memory();

/// The cores' worth of time that the cgroup allows, if it sets a quota.
std::optional<double> cpu_quota();

}  // namespace voxtrain
