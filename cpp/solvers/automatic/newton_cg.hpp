// Newton's method with steps from preconditioned conjugate gradients (Dembo and Steihaug 1983), for
// a loss without a sharp kink. A product with the Hessian is a pass over X, so it needs no square
// matrix, and it sees directions that squaring X would round away.
#pragma once

#include "solvers/automatic/goal.hpp"

namespace gdcore {

// On a narrow kink its steps are short. Unless it is `patient`, it soon gives up there.
Solution solve_newton_cg(const Problem& problem, Vector theta, const Goal& goal, Driver& driver,
                         bool patient);

}  // namespace gdcore
