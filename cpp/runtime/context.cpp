#include "runtime/context.hpp"

#include <stdexcept>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifndef _WIN32
#include <unistd.h>
#endif

namespace gdcore {
namespace {

constexpr std::chrono::milliseconds check_interval{25};

#ifdef _WIN32
bool in_forked_child() { return false; }
#else
const pid_t loading_process = getpid();

// libgomp's threads do not survive a fork, and the child would wait for them forever.
bool in_forked_child() { return getpid() != loading_process; }
#endif

}  // namespace

Context::Context(int threads, std::function<void()> check_interrupt)
    : threads_(in_forked_child() ? 1 : threads),
      check_interrupt_(std::move(check_interrupt)),
      next_check_(std::chrono::steady_clock::now() + check_interval) {}

void Context::poll() const {
  if (cancelled_) throw std::runtime_error("cancelled");
  if (std::this_thread::get_id() != caller_ || std::chrono::steady_clock::now() < next_check_) {
    return;
  }
  check_interrupt_();
  next_check_ = std::chrono::steady_clock::now() + check_interval;
}

int thread_limit() {
#ifdef _OPENMP
  return in_forked_child() ? 1 : omp_get_max_threads();
#else
  return 1;
#endif
}

}  // namespace gdcore
