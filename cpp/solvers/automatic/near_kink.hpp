// The exact optimum of a kinked loss from that of a smoothed one, on the rows near the kink alone.
#pragma once

#include "solvers/automatic/newton.hpp"

namespace gdcore {

// `newton` has minimized `smoothed`. Returns nothing if it would take more than `most_rows`.
std::optional<Vector> solve_near_kink(const Problem& problem, const Loss& smoothed,
                                      const Newton& newton, Index most_rows, const Goal& goal,
                                      Driver& driver);

}  // namespace gdcore
