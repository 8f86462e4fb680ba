// What one call may use: its threads, and a way to learn that the user interrupted it.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

namespace gdcore {

class Context {
 public:
  // `check_interrupt` throws to stop the call.
  Context(int threads, std::function<void()> check_interrupt);

  // For work inside a parallel region.
  static Context serial() {
    return {1, [] {}};
  }

  [[nodiscard]] int threads() const { return threads_; }

  // Throws if the work should stop. Cheap enough for every few microseconds of it, on any thread.
  void poll() const;
  // Makes the other threads' next poll throw, once one of them has failed.
  void cancel() const { cancelled_ = true; }

 private:
  int threads_;
  std::function<void()> check_interrupt_;
  std::thread::id caller_ = std::this_thread::get_id();
  mutable std::atomic<bool> cancelled_ = false;
  mutable std::chrono::steady_clock::time_point next_check_;
};

// The limit set by OMP_NUM_THREADS or threadpoolctl; 1 in a forked child or without OpenMP.
int thread_limit();

}  // namespace gdcore
