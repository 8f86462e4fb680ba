// Gradient descent preconditioned by its own past gradients (L-BFGS, Liu and Nocedal 1989), with
// L1 handled one orthant at a time (Andrew and Gao 2007). It needs only gradient passes and O(p)
// memory, and minimizes any Problem whose loss is smooth.
#pragma once

#include <deque>

#include "solvers/driver.hpp"

namespace gdcore {

class Lbfgs {
 public:
  Lbfgs(const Problem& problem, Driver& driver);

  [[nodiscard]] const Point& point() const { return point_; }

  // Starts on a loss, which must outlive the steps on it. Takes one epoch.
  void start(const Loss& loss, Vector theta);

  // Returns false if it found no lower point.
  bool step();

  // An estimate of the distance to the optimum of the current loss.
  [[nodiscard]] double gap() const;

 private:
  struct Secant {
    Vector move;
    Vector gradient_change;
    double curvature;  // their dot product
  };

  void choose_direction();
  [[nodiscard]] Vector apply_inverse_hessian(Vector vector, const Vector& metric) const;

  const Problem& problem_;
  Driver& driver_;
  const Loss* loss_ = nullptr;
  Vector spread_;
  Vector metric_;
  Index memory_;
  std::deque<Secant> secants_;
  Point point_{};
  Vector direction_;
  double slope_ = 0;
  double gap_bound_ = 0;
  std::vector<double> values_;
};

}  // namespace gdcore
