// Gradient descent preconditioned by its own past gradients (L-BFGS, Liu and Nocedal 1989), with
// L1 handled one orthant at a time (Andrew and Gao 2007). It needs only gradient passes and O(p)
// memory, and minimizes any Problem whose loss is smooth.
#pragma once

#include "solvers/driver.hpp"
#include "solvers/gap_bound.hpp"
#include "solvers/secants.hpp"

namespace gdcore {

class Lbfgs {
 public:
  Lbfgs(const Problem& problem, Driver& driver);

  [[nodiscard]] const Point& point() const { return point_; }

  // Starts on a loss, which must outlive the steps on it. Takes one epoch.
  void start(const Loss& loss, Vector theta);

  // Returns false if it found no lower point.
  bool step();

  // A gradient step from the point that is too short to need checking.
  [[nodiscard]] Vector cautious_step() const;

  // How much the next step is expected to gain.
  [[nodiscard]] double expected_gain() const { return -slope_ / 2; }

  // The distance to the optimum of the current loss: a bound, and a guess from recent progress.
  [[nodiscard]] double gap_bound() const { return gap_bound_; }
  [[nodiscard]] double likely_gap() const;

 private:
  void choose_direction();
  [[nodiscard]] Vector direction_for(Vector slope, const Vector& metric) const;

  const Problem& problem_;
  Driver& driver_;
  const Loss* loss_ = nullptr;
  GapBound bound_;
  Vector spread_;
  Vector metric_;
  Secants secants_;
  Point point_{};
  Vector direction_;
  double slope_ = 0;
  double gap_bound_ = 0;
  std::vector<double> values_;
};

}  // namespace gdcore
