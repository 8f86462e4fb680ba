// The ways to learn from one chunk. Each takes the last result, returns the next, and ends an
// epoch.
#pragma once

#include "solvers/stream/stream.hpp"

namespace gdcore {

struct Arrival {
  Problem& problem;  // on the chunk, scaled by all rows so far
  Stream& stream;
  Driver& driver;

  [[nodiscard]] const Table& chunk() const { return *problem.data->local(); }
  [[nodiscard]] double seen_weight() const { return problem.moments->target.weight; }
  [[nodiscard]] double row_weight() const { return seen_weight() / stream.rows; }
  // The chunk's share of all weight so far.
  [[nodiscard]] double share() const {
    return chunk().shape().weight / (seen_weight() + stream.prior_weight);
  }
  [[nodiscard]] double curvature() const {
    return problem.loss->typical_curvature(problem.loss->of_residual() ? stream.mean_loss : 0.5);
  }
};

// Minimizes the chunk's loss plus a quadratic for all rows before it (an online Laplace
// approximation). One shuffled pass comes within the sampling error of the full fit.
Vector absorb_by_newton(const Arrival& arrival, const Vector& theta, double tol);

// An epoch of implicit steps at a falling rate, averaged from chunk to chunk.
Vector absorb_by_implicit_steps(const Arrival& arrival, Vector theta,
                                const DescentOptions& options);

// An epoch at the user's rate. Throws Divergence.
Vector absorb_by_textbook_steps(const Arrival& arrival, Vector theta,
                                const DescentOptions& options);

}  // namespace gdcore
