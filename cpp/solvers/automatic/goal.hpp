// How close to the optimum the solvers behind "auto" must get, and what they return.
#pragma once

#include "solvers/driver.hpp"

namespace gdcore {

struct Goal {
  Baseline baseline;
  double tol;
  double aim;          // at most tol: less where more digits cost next to nothing
  bool rough = false;  // a step on the way, for which a guess at the gap will do

  [[nodiscard]] double required(double objective) const {
    return baseline.allowance(tol, objective);
  }
  [[nodiscard]] double wanted(double objective) const { return baseline.allowance(aim, objective); }

  [[nodiscard]] Goal loosened(double looser) const {
    return {.baseline = baseline,
            .tol = std::max(tol, looser),
            .aim = std::max(aim, looser),
            .rough = rough || looser > tol};
  }
};

struct Solution {
  Vector theta;
  bool converged;            // with evidence, unless the goal is rough
  bool drifting = false;     // see Newton::drifting
  bool last_resort = false;  // there is no surer solver to try
};

// Minimizes a problem whose δ is fixed. A start that is not `warm` says nothing about the optimum.
Solution solve(const Problem& problem, Vector theta, bool warm, const Goal& goal, Driver& driver);

// The same without working sets.
Solution solve_on_all_columns(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                              Driver& driver);

// Goes on from a solution that lacks evidence, by the slow solvers that no conditioning misleads.
Solution make_sure(const Problem& problem, Solution solution, const Goal& goal, Driver& driver);

// For a subproblem, whose passes are not epochs of the fit.
inline Driver unsupervised(Index max_epochs = 1000) { return Driver({.max_epochs = max_epochs}); }

}  // namespace gdcore
