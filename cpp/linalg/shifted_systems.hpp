// (A + shift·I)·x = b for many shifts. They share one Krylov space, so Lanczos's method solves all
// of them for about the price of one or two factorizations.
#pragma once

#include "linalg/symmetric.hpp"

namespace gdcore {

// A + shift·I must be positive definite. A solution is left empty unless it is as accurate as a
// factorization would be, or if factorizing would be cheaper.
std::vector<Vector> solve_shifted(const Symmetric& matrix, const Vector& right_side,
                                  const Vector& shifts, const Context& context);

}  // namespace gdcore
