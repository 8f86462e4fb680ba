// Counts a solver's epochs, keeps its history, and stops it at the limit or on validation loss.
#pragma once

#include <functional>
#include <optional>

#include "solvers/trail.hpp"

namespace gdcore {

enum class Outcome : std::uint8_t {
  running,
  converged,
  stopped_early,
  out_of_epochs,
  stalled,
  separated
};

struct Supervision {
  Index max_epochs = 1000;
  bool per_update = false;
  const Dataset* validation = nullptr;
  std::optional<Index> patience;  // epochs without a better validation loss before stopping
  std::function<void(Index epoch, double loss)> progress;
};

struct History {
  Vector loss;
  Vector validation_loss;
};

class Driver {
 public:
  explicit Driver(Supervision supervision, Trail* trail = nullptr)
      : supervision_(std::move(supervision)), trail_(trail) {}

  [[nodiscard]] bool running() const { return outcome_ == Outcome::running; }
  [[nodiscard]] Outcome outcome() const { return outcome_; }
  [[nodiscard]] Index epochs() const { return epochs_; }
  [[nodiscard]] bool on_last_epoch() const { return epochs_ + 1 >= supervision_.max_epochs; }
  [[nodiscard]] bool per_update() const { return supervision_.per_update; }
  // Null unless this fit is one of a path.
  [[nodiscard]] Trail* trail() const { return trail_; }
  // How many fits share the cost of what the trail keeps.
  [[nodiscard]] Index fits() const { return trail_ == nullptr ? 1 : trail_->fits; }
  [[nodiscard]] History& history() { return history_; }

  // The raw model with the least validation loss, if stopping early; otherwise empty.
  [[nodiscard]] const Vector& best_validated() const { return best_raw_; }

  // For a loop with several updates an epoch, when they are all to be recorded.
  void record_update(double loss) {
    history_.loss.push_back(loss);
    recorded_update_ = true;
  }
  void end_epoch(const Problem& problem, const Vector& theta, double loss);

  // For a product with the Hessian, which like a factorization is part of an epoch. Returns whether
  // the solver may go on.
  bool count_product() {
    constexpr Index products_per_epoch = 50;
    if (++products_ / products_per_epoch >= supervision_.max_epochs) finish(Outcome::out_of_epochs);
    return running();
  }

  // The classes can be told apart without error, at least in some rows, so no optimum exists.
  void note_separation() { separated_ = true; }
  [[nodiscard]] bool separated() const { return separated_; }

  // Convergence counts even if it comes in the last epoch.
  void finish(Outcome outcome) {
    if (running() || (outcome_ == Outcome::out_of_epochs && outcome == Outcome::converged)) {
      outcome_ = outcome;
    }
  }

 private:
  void validate(const Problem& problem, const Vector& theta);

  Supervision supervision_;
  Trail* trail_;
  Outcome outcome_ = Outcome::running;
  Index epochs_ = 0;
  Index products_ = 0;
  History history_;
  bool separated_ = false;
  bool recorded_update_ = false;
  Vector best_raw_;
  double best_loss_ = 0;
  Index best_epoch_ = 0;
  std::shared_ptr<const Loss> best_measured_by_;
};

}  // namespace gdcore
