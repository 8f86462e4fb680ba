// The entry point: from data and the user's options to a fitted model.
#pragma once

#include "passes/table.hpp"
#include "solvers/descent/options.hpp"
#include "solvers/driver.hpp"

namespace gdcore {

struct FitOptions {
  ModelSpec model;
  std::optional<DescentOptions> descent;  // none for solver="auto"
  std::optional<double> tol;
  Supervision supervision;
  Vector start;  // raw; empty for none
};

struct FitResult {
  Vector raw;  // for each output, the coefficients and then the intercept
  Outcome outcome;
  Index epochs;
  History history;
  double delta;
};

FitResult fit(const Table& table, const FitOptions& options);

}  // namespace gdcore
