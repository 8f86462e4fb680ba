// What one call may use: its threads, and a way to learn that the user interrupted it.
#pragma once

#include <chrono>
#include <functional>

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

  // Cheap enough for every few microseconds of work. Only for the thread that made the call.
  void poll() const;

 private:
  int threads_;
  std::function<void()> check_interrupt_;
  mutable std::chrono::steady_clock::time_point next_check_;
};

// The limit set by OMP_NUM_THREADS or threadpoolctl; 1 in a forked child or without OpenMP.
int thread_limit();

}  // namespace gdcore
