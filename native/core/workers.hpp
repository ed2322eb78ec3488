// Threads that live for one call. There is no pool, so a forked process inherits nothing.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <mutex>

#include "core/crew.hpp"

namespace awe {

struct Workers {
  size_t n_threads = 1;
  // Runs on the calling thread between tasks, and throws to cancel the work.
  std::function<void()> poll;
  // If set, its `n_threads` do the work, and none is started.
  Crew* crew = nullptr;

  // Starting a thread costs about as much as 50,000 simple operations, so it gets four times that.
  static constexpr double kWorkForAThread = 2e5;

  Workers for_work(double n_operations) const {
    if (crew) return *this;
    return {std::min(n_threads, static_cast<size_t>(n_operations / kWorkForAThread) + 1), poll};
  }

  // Calls task(index, worker) for each index. A result must not depend on `worker`, which only
  // picks scratch space.
  template <class Task>
  void run(size_t n_tasks, Task&& task) const {
    std::atomic<size_t> next{0};
    std::exception_ptr failure;
    std::mutex failure_lock;
    const auto work = [&](size_t worker) {
      try {
        for (size_t index = next++; index < n_tasks; index = next++) {
          task(index, worker);
          if (worker == 0 && poll) poll();
        }
      } catch (...) {
        next = n_tasks;
        const std::lock_guard<std::mutex> guard(failure_lock);
        if (!failure) failure = std::current_exception();
      }
    };
    if (crew && n_tasks > 1) {
      crew->run(work);
    } else {
      std::vector<std::thread> threads = start_helpers(std::min(n_threads, n_tasks), work);
      work(0);
      for (std::thread& thread : threads) thread.join();
    }
    if (failure) std::rethrow_exception(failure);
  }

  // Calls task(begin, end, worker) on consecutive blocks that cover [0, n).
  template <class Task>
  void run_blocks(size_t n, size_t block, Task&& task) const {
    run((n + block - 1) / block, [&](size_t index, size_t worker) {
      task(index * block, std::min(n, (index + 1) * block), worker);
    });
  }
};

}  // namespace awe
