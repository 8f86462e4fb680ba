// What the size and spread of the rows say about safe step sizes.
#pragma once

#include "passes/table.hpp"
#include "runtime/random.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

// Step sizes as under scale="auto", whatever the user's scale.
inline Vector conditioned_metric(const Problem& problem) {
  Vector metric = problem.spread();
  for (Index j = 0; j < problem.size(); ++j) {
    const Index column = j % problem.width();
    const double zeros =
        column < problem.columns() ? problem.moments->columns[column].zero_share : 0;
    if (metric[j] > 0) metric[j] = std::max(1 - zeros, 1e-16) / metric[j];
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
inline double top_eigenvalue(const Problem& problem, const Table& table, const Vector& metric,
                             int iterations) {
  Vector direction(problem.width());
  for (Index j = 0; j < problem.width(); ++j) {
    direction[j] = (random_share(0, j) - 0.25) * std::sqrt(metric[j]);
  }
  double eigenvalue = 0;
  for (int iteration = 0; iteration < iterations && table.shape().weight > 0; ++iteration) {
    Vector products = table.multiply(problem.centering, direction);
    for (Index i = 0; i < table.shape().rows; ++i) {
      products[i] *= (table.weights() == nullptr ? 1 : table.weights()[i]) / table.shape().weight;
    }
    const Vector image = table.accumulate(problem.centering, products);
    for (Index j = 0; j < problem.width(); ++j) direction[j] = metric[j] * image[j];
    eigenvalue = std::sqrt(simd::dot(direction, image));
    if (eigenvalue == 0) break;
    for (double& value : direction) value /= eigenvalue;
  }
  return eigenvalue;
}

}  // namespace gdcore
