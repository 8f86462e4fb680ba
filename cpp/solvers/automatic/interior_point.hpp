// Kinked losses and L1 exactly, by a primal-dual interior point method with Mehrotra's corrector
// (the Frisch-Newton method of Portnoy and Koenker, 1997). It takes 10 to 30 iterations whatever
// the ties or the conditioning, each with a Gram matrix of all its rows.
#pragma once

#include "passes/table.hpp"
#include "solvers/automatic/goal.hpp"

namespace gdcore {

struct KinkedSolution : Solution {
  Vector pull;  // each row's weighted derivative at the optimum, which its residual may not tell
};

// How each iteration solves its normal equations.
enum class LinearSolver : std::uint8_t { cholesky, conjugate_gradient };

// Minimizes the problem with only the table's rows in its loss, plus linear·θ for all others,
// whose loss is about `other_loss`.
// Stops within `wanted` of the optimum if it can, and has converged within `required`.
KinkedSolution solve_interior_point(const Problem& problem, const Table& table,
                                    const Vector& linear, double other_loss, Vector theta,
                                    const Baseline& baseline,
                                    const std::function<double(double)>& wanted,
                                    const std::function<double(double)>& required, Driver& driver,
                                    LinearSolver solver = LinearSolver::cholesky);

// The same for all rows of a local problem.
KinkedSolution solve_interior_point(const Problem& problem, Vector theta, const Goal& goal,
                                    Driver& driver, LinearSolver solver = LinearSolver::cholesky);

}  // namespace gdcore
