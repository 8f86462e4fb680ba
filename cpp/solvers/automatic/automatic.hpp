// solver="auto": the fastest way to the optimum.
#pragma once

#include "solvers/driver.hpp"

namespace gdcore {

// Starts from θ. With an automatic δ, leaves its fixed point in the problem.
Vector solve_automatic(Problem& problem, Vector theta, double tol, Driver& driver);

}  // namespace gdcore
