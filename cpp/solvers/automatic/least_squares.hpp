// MSE from one pass: everything else happens on the cross products of [Z, y].
#pragma once

#include "solvers/automatic/goal.hpp"

namespace gdcore {

// Whether nothing else is worth trying first.
bool suits_least_squares(const Shape& shape, const ModelSpec& spec);

Solution solve_least_squares(const Problem& problem, Vector theta, Driver& driver);

}  // namespace gdcore
