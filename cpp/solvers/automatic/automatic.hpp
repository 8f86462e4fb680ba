// solver="auto": the fastest way to the optimum.
#pragma once

#include "solvers/driver.hpp"

namespace gdcore {

// Whether this many fits of the same rows are best served by Moments::products.
bool suits_least_squares(const Shape& shape, const ModelSpec& spec, Index fits = 1);

// `start` may be empty. With an automatic δ, leaves its fixed point in the problem.
Vector solve_automatic(Problem& problem, Vector start, double tol, Driver& driver);

}  // namespace gdcore
