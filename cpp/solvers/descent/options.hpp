#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "runtime/memory.hpp"

namespace gdcore {

enum class Schedule : std::uint8_t { automatic, constant, invscaling, adaptive };

struct DescentOptions {
  Index batch_size = 1;                 // at most the number of rows
  std::optional<double> learning_rate;  // a number asks for textbook steps
  Schedule schedule = Schedule::automatic;
  std::optional<double> momentum;
  bool shuffle = true;
  std::uint64_t seed = 0;
};

// The factor on the starting rate in each epoch.
class RateSchedule {
 public:
  explicit RateSchedule(Schedule schedule) : schedule_(schedule) {}

  [[nodiscard]] double factor() const { return factor_; }

  void end_epoch(double objective) {
    ++epochs_;
    if (schedule_ == Schedule::invscaling) factor_ = 1 / std::sqrt(epochs_ + 1);
    if (schedule_ == Schedule::adaptive && previous_ && objective >= *previous_) factor_ /= 2;
    previous_ = objective;
  }

  // For when the objective itself has changed.
  void forget_objective() { previous_.reset(); }

 private:
  Schedule schedule_;
  double factor_ = 1;
  std::optional<double> previous_;
  Index epochs_ = 0;
};

}  // namespace gdcore
