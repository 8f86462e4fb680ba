// MSE from one pass: everything else happens on the cross products of [Z, y].
#pragma once

#include "solvers/automatic/goal.hpp"
#include "solvers/automatic/rank.hpp"

namespace gdcore {

inline bool has_products(const Problem& problem) {
  return problem.least_squares() && problem.moments->products.size() > 0;
}

// Moves θ along the null space to the solution of least norm in the user's scale.
template <class Real>
void shorten(const Problem& problem, const std::vector<NullVectorOf<Real>>& nulls,
             Buffer<Real>& theta);

Solution solve_least_squares(const Problem& problem, Vector theta, Driver& driver);

}  // namespace gdcore
