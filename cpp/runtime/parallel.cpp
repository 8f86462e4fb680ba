#include "runtime/parallel.hpp"

#include <atomic>
#include <cmath>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace gdcore {
namespace {

int thread_number() {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

// An exception may not leave a parallel region, so the first one waits here.
class FirstFailure {
 public:
  explicit FirstFailure(const Context& context) : context_(context) {}

  template <class Action>
  void attempt(const Action& action) noexcept {
    if (failed_) return;
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
      context_.cancel();
    }
  }
  void rethrow() const {
    if (failed_) std::rethrow_exception(error_);
  }

 private:
  const Context& context_;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
};

}  // namespace

Chunks Chunks::plan(Index items, double item_cost, double merge_cost, Index multiple) {
  constexpr double least_cost = 0x1p17;  // below this, waking a thread costs more than it saves
  constexpr double most_cost = 0x1p24;   // above this, an interrupt would wait too long
  constexpr double preferred_count = 32;
  const double total = static_cast<double>(items) * item_cost;
  const double cost =
      std::max(std::clamp(total / preferred_count, least_cost, most_cost), 32 * merge_cost);
  auto count = static_cast<Index>(total / cost);
  if (total >= std::max(2 * least_cost, 6 * merge_cost)) count = std::max<Index>(count, 2);
  count = count < 2 ? 1 : round_up(count, 2);  // an odd chunk would leave a core idle
  return {items, std::max(round_up(ceil_div(items, count), multiple), multiple)};
}

void run_chunks(const Context& context, const Chunks& chunks,
                const std::function<void(Range, int)>& work,
                const std::function<void(int)>& merge) {
  const Index count = chunks.count();
  const auto threads = static_cast<int>(std::min<Index>(context.threads(), count));
  const auto run = [&](Index chunk, int thread) {
    context.poll();
    work(chunks[chunk], thread);
  };
  if (threads <= 1) {
    for (Index chunk = 0; chunk < count; ++chunk) {
      run(chunk, 0);
      if (merge) merge(0);
    }
    return;
  }
  FirstFailure failure(context);
  if (merge) {
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads)
    for (Index chunk = 0; chunk < count; ++chunk) {
      failure.attempt([&] { run(chunk, thread_number()); });
#pragma omp ordered
      failure.attempt([&] { merge(thread_number()); });
    }
  } else {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (Index chunk = 0; chunk < count; ++chunk) {
      failure.attempt([&] { run(chunk, thread_number()); });
    }
  }
  failure.rethrow();
}

}  // namespace gdcore
