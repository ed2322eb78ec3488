// Threads that stay for many short jobs within one call, since waking one costs as much as a job.
#pragma once

#include <atomic>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

namespace awe {

// Starts up to n - 1 threads that each call work(worker), from 1.
template <class Work>
std::vector<std::thread> start_helpers(size_t n, const Work& work) {
  std::vector<std::thread> threads;
  if (n > 1) threads.reserve(n);
  try {
    for (size_t worker = 1; worker < n; ++worker) threads.emplace_back(work, worker);
  } catch (const std::system_error&) {
    // The threads that did start share the tasks.
  }
  return threads;
}

// They wait by yielding, so a crew should live only while there is work.
class Crew {
 public:
  explicit Crew(size_t n_threads)
      : threads_(start_helpers(n_threads, [this](size_t worker) { serve(worker); })) {}
  ~Crew() {
    is_dismissed_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

  // Calls job(0), and job(worker) on each helper that turns up before that returns. A job takes
  // its tasks from a shared list, so a helper that is not scheduled holds nothing up.
  void run(const std::function<void(size_t)>& job) {
    job_ = &job;
    job(0);
    job_ = nullptr;
    while (n_busy_ > 0) std::this_thread::yield();
  }

 private:
  void serve(size_t worker) {
    for (; !is_dismissed_; std::this_thread::yield()) {
      if (!job_.load()) continue;
      ++n_busy_;
      if (const auto* job = job_.load()) (*job)(worker);
      --n_busy_;
    }
  }

  std::atomic<const std::function<void(size_t)>*> job_{nullptr};
  std::atomic<int> n_busy_{0};
  std::atomic<bool> is_dismissed_{false};
  std::vector<std::thread> threads_;  // last, so that they start once the rest is ready
};

}  // namespace awe
