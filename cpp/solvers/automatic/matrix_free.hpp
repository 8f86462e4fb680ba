// Any loss and penalty from gradient passes alone, in O(p) memory.
#pragma once

#include "solvers/automatic/goal.hpp"

namespace gdcore {

// Gives up after `most_passes`. It has converged only if a GapBound shows that.
Solution solve_matrix_free(const Problem& problem, Vector theta, const Goal& goal, Driver& driver,
                           Index most_passes = std::numeric_limits<Index>::max());

}  // namespace gdcore
