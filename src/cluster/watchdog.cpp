#include "watchdog.hpp"

#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include "voxtrain/base/text.hpp"

namespace voxtrain {

Watchdog::Watchdog(std::string who, double deadline_seconds)
    : thread_([this, limit = 2 * deadline_seconds + 5,
               name = std::move(who)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        // It counts its own ticks, so time that the job spends suspended does not count.
        while (!std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1),
                                                       [&] { return stop.stop_requested(); })) {
          if (++idle_seconds_ <= limit) continue;
          std::cerr << concat("voxtrain: ", name, " has been stuck for ", show_seconds(limit),
                              "; check that node and its file systems and run the job again, or "
                              "raise --deadline\n");
          std::_Exit(1);
        }
      }) {}

}  // namespace voxtrain
