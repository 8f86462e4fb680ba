#include "runtime/context.hpp"

#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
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
// Whether Linux flags this process as forked without a later exec. See proc_pid_stat(5).
bool forked_without_exec() noexcept {
  constexpr unsigned pf_forknoexec = 0x40;
  constexpr int fields_from_name_to_flags = 6;
  std::ifstream file("/proc/self/stat");
  std::string text;
  std::getline(file, text, '\0');
  std::istringstream fields(text.substr(text.rfind(')') + 1));  // the name may hold anything
  for (int k = 0; k < fields_from_name_to_flags; ++k) fields >> text;
  unsigned flags = 0;
  fields >> flags;
  return (flags & pf_forknoexec) != 0;
}

const pid_t loading_process = getpid();
const bool loaded_after_fork = forked_without_exec();

// libgomp's threads do not survive a fork, and the child would wait for them forever. Another
// library may have started them in a parent that never loaded this one.
bool in_forked_child() { return loaded_after_fork || getpid() != loading_process; }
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
