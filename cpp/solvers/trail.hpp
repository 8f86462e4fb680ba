// What one fit leaves for the next along a path of penalties, on the same rows with the same loss.
#pragma once

#include "solvers/problem.hpp"

namespace gdcore {

// The loss around the last point that Newton evaluated. A change of penalty does not affect it, so
// the first step of the next fit needs no pass.
struct Expansion {
  Quadratic loss;
  Index hessian_age;  // in passes
  Vector hessian_theta;
  double caution;
};

struct RowSpace;

struct Trail {
  Index fits;  // on the whole path
  std::optional<Baseline> baseline;
  double last_loss = 0;
  std::optional<Expansion> expansion;
  std::shared_ptr<const RowSpace> row_space;
};

}  // namespace gdcore
