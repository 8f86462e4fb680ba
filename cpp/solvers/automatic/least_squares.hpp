// MSE from one pass: everything else happens on the cross products of [Z, y].
#pragma once

#include "solvers/automatic/goal.hpp"

namespace gdcore {

inline bool has_products(const Problem& problem) {
  return problem.least_squares() && problem.moments->products.size() > 0;
}

Solution solve_least_squares(const Problem& problem, Vector theta, Driver& driver);

}  // namespace gdcore
