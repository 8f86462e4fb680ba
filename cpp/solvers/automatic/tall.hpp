// Any loss, with few enough coordinates for a Hessian.
#pragma once

#include "solvers/automatic/goal.hpp"

namespace gdcore {

Solution solve_tall(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                    Driver& driver);

}  // namespace gdcore
