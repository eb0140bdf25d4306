#include "voxtrain/threads/worker.hpp"

namespace voxtrain {

Worker::Worker(int threads)
    : threads_(threads), thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Worker::push(std::packaged_task<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void Worker::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !tasks_.empty(); })) {
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    threads_.run([&] { std::exchange(task, {})(); });
    lock.lock();
  }
}

}  // namespace voxtrain
