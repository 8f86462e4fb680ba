// One epoch of SGD or mini-batch descent: orders the rows, and feeds them to a Stepper.
#pragma once

#include "passes/table.hpp"
#include "solvers/descent/options.hpp"
#include "solvers/descent/stepper.hpp"
#include "solvers/driver.hpp"

namespace gdcore {

// What variance reduction keeps for each row, side by side so that a visit costs one cache miss.
class RowMemory {
 public:
  // A row's `exposure` is how far a step of rate 1 moves its prediction per unit of derivative.
  RowMemory(const Vector& exposure, Index outputs)
      : stride_(outputs + 1), records_(exposure.size() * stride_) {
    for (Index i = 0; i < std::ssize(exposure); ++i) records_[i * stride_] = exposure[i];
  }

  [[nodiscard]] const double* records() const { return records_.data(); }
  [[nodiscard]] double exposure(Index row) const { return records_[row * stride_]; }
  [[nodiscard]] double* derivatives(Index row) { return &records_[row * stride_ + 1]; }

  void forget() {
    for (Index first = 0; first < std::ssize(records_); first += stride_) {
      std::fill_n(&records_[first + 1], stride_ - 1, 0.0);
    }
  }

 private:
  Index stride_;
  Vector records_;
};

class Sweep {
 public:
  // `memory` is null for textbook steps.
  Sweep(const StepPlan& plan, const Table& table, const DescentOptions& options, RowMemory* memory);

  // Forgets the stepper's momentum and mean gradient.
  void reset();

  // Returns the mean of each row's loss just before its step.
  double run_epoch(Vector& theta, double rate, Driver& driver);

 private:
  void gather(Index count, double rate);

  const StepPlan& plan_;
  const Table& table_;
  const DescentOptions& options_;
  RowMemory* memory_;
  std::shared_ptr<const RowMajorMatrix> matrix_;
  std::unique_ptr<Stepper> stepper_;
  Index stride_;
  Indices order_;
  Vector target_;
  Vector weight_;
  Vector leverage_;
  Vector remembered_;
  Vector prediction_;
  Vector pull_;
};

}  // namespace gdcore
