// A search along a descent direction. Each trial is a pass, and an epoch to the driver.
#pragma once

#include "solvers/driver.hpp"

namespace gdcore {

enum class Path : std::uint8_t {
  to_model_optimum,  // steps of at most 1, free to cross zero
  within_orthant     // steps of any length; a coefficient under L1 stops at zero
};

struct Step {
  Point point;
  double length;
  bool evaluated_last = true;
};

// Returns nothing if no trial was lower, through rounding or because the driver stopped.
// `slope` is the derivative of the objective along `direction`. `noise` is any error in its values
// beyond that of their last digits.
std::optional<Step> line_search(const Problem& problem,
                                const std::function<Point(Vector)>& evaluate, const Point& from,
                                const Vector& direction, double slope, Path path, Driver& driver,
                                double noise = 0);

}  // namespace gdcore
