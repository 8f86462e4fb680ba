// What the size and spread of the rows say about safe step sizes.
#pragma once

#include "passes/table.hpp"
#include "runtime/random.hpp"
#include "solvers/descent/step_rule.hpp"

namespace gdcore {

// Step sizes as under scale="auto", whatever the user's scale.
inline Vector conditioned_metric(const Problem& problem) {
  Vector metric = problem.spread();
  for (Index first = 0; first < problem.size(); first += problem.width()) {
    for (Index column = 0, j = first; column < problem.columns(); ++column, ++j) {
      const double held = std::max(1 - problem.moments->columns[column].zero_share, 1e-16);
      if (metric[j] > 0) metric[j] = held / metric[j];
    }
  }
  return metric;
}

// Each row's square norm in the metric, times its weight over the mean weight.
inline Vector weighted_norms(const Problem& problem, const Table& table, const Vector& metric) {
  Vector norms = table.square_norms(problem.centering, metric);
  const double scale = static_cast<double>(table.shape().rows) / table.shape().weight;
  for (Index i = 0; table.weights() != nullptr && i < table.shape().rows; ++i) {
    norms[i] *= scale * table.weights()[i];
  }
  return norms;
}

// The largest eigenvalue of the rows' mean outer product in the metric, by power iteration.
inline double top_eigenvalue(const Problem& problem, const Dataset& data, const Vector& metric,
                             int iterations) {
  Vector direction(problem.width());
  for (Index j = 0; j < problem.width(); ++j) {
    direction[j] = (random_share(0, j) - 0.25) * std::sqrt(metric[j]);
  }
  const auto square = make_squared_prediction();
  double eigenvalue = 0;
  for (int iteration = 0; iteration < iterations && data.shape().weight > 0; ++iteration) {
    Vector image =
        data.evaluate(*square, problem.centering, direction, Want::gradient, nullptr).gradient;
    for (double& value : image) value /= 2 * data.shape().weight;
    for (Index j = 0; j < problem.width(); ++j) direction[j] = metric[j] * image[j];
    eigenvalue = std::sqrt(simd::dot(direction, image));
    if (eigenvalue == 0) break;
    for (double& value : direction) value /= eigenvalue;
  }
  return eigenvalue;
}

// The other rows of a batch move a prediction too: on average if they are drawn at random, and at
// worst as much as the row itself.
inline Vector row_exposure(const StepPlan& plan, const Table& table, bool shuffle) {
  Vector exposure = weighted_norms(plan.problem, table, plan.metric);
  const auto others = static_cast<double>(plan.batch_size - 1);
  if (others == 0) return exposure;
  double typical =
      simd::sum(exposure.data(), std::ssize(exposure)) / static_cast<double>(exposure.size());
  if (shuffle) {
    const auto sample = table.take_rows(spread_sample(std::ssize(exposure), 512, 0));
    typical = std::min(typical, 1.1 * top_eigenvalue(plan.problem, *sample, plan.metric, 6));
  }
  for (double& own : exposure) own += others * (shuffle ? typical : own);
  return exposure;
}

// Centering only moves the intercept, and a sparse step pays for each centered column.
inline void center_dense_columns_only(Problem& problem, Vector& theta) {
  Vector center = problem.centering.center;
  for (Index j = 0; j < problem.columns(); ++j) {
    const ColumnMoments& column = problem.moments->columns[j];
    if (column.zero_share <= 0.5 && !column.constant()) continue;
    for (Index first = 0; first < problem.size(); first += problem.width()) {
      theta[first + problem.columns()] -= theta[first + j] * center[j];
    }
    center[j] = 0;
  }
  problem.centering = problem.moments->centering_at(std::move(center), problem.centering.target);
}

}  // namespace gdcore
