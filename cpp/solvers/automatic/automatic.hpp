// solver="auto": the fastest way to the optimum.
#pragma once

#include "solvers/driver.hpp"

namespace gdcore {

// The problem for `solve_automatic`, with whatever else it needs from the same pass over X.
Problem prepare_automatic(const Dataset& data, const ModelSpec& spec);

// `start` may be empty. With an automatic δ, leaves its fixed point in the problem.
Vector solve_automatic(Problem& problem, Vector start, double tol, Driver& driver);

}  // namespace gdcore
