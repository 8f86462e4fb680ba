// The descent loops. Each starts from θ, runs until the driver stops, and returns its result.
// Only whole batches can do without having the rows in this process.
#pragma once

#include <stdexcept>

#include "passes/table.hpp"
#include "solvers/descent/options.hpp"
#include "solvers/descent/referee.hpp"
#include "solvers/descent/step_rule.hpp"

namespace gdcore {

struct Descent {
  Problem& problem;
  const DescentOptions& options;
  Driver& driver;
  Referee& referee;
};

struct Divergence : std::runtime_error {
  Divergence(Index epoch, double stable_rate)
      : std::runtime_error("diverged"), epoch(epoch), stable_rate(stable_rate) {}
  Index epoch;
  double stable_rate;
};

// A rate at which no step of this plan can overshoot, on a loss of this curvature.
double stable_rate(const StepPlan& plan, double curvature);

// Plain steps at the user's rate, or for whole batches at a safe one. Throws Divergence.
Vector descend_textbook(const Descent& descent, Vector theta);

// SGD and mini-batch descent at an automatic rate.
Vector descend_variance_reduced(const Descent& descent, Vector theta);

// Batch descent with everything automatic.
Vector descend_preconditioned(const Descent& descent, Vector theta);

}  // namespace gdcore
