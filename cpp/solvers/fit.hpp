// The entry point: from data and the user's options to a fitted model.
#pragma once

#include "passes/table.hpp"
#include "solvers/descent/options.hpp"
#include "solvers/driver.hpp"

namespace gdcore {

struct Strengths {
  double l1;
  double l2;
};

struct FitOptions {
  ModelSpec model;
  std::optional<DescentOptions> descent;  // none for solver="auto"
  std::optional<double> tol;
  Supervision supervision;
  Vector start;                            // raw; empty for none
  std::shared_ptr<const Moments> moments;  // if they are known
};

struct FitResult {
  Vector raw;  // for each output, the coefficients and then the intercept
  Outcome outcome;
  Index epochs;
  History history;
  double delta;
};

FitResult result_of(const Problem& problem, const Vector& theta, Driver& driver);

// A model for each penalty, in place of the one in the options. Under solver="auto" each fit builds
// on the one before, so penalties should descend.
std::vector<FitResult> fit(const Dataset& data, const FitOptions& options,
                           const std::vector<Strengths>& path);

}  // namespace gdcore
