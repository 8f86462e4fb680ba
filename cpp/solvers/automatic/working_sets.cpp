#include "solvers/automatic/interior_point.hpp"
#include "solvers/automatic/reductions.hpp"

namespace gdcore {
namespace {

// The coordinates of the whole problem that those of a restricted one stand for.
Indices coordinates_of(const Problem& problem, const Indices& columns) {
  Indices coordinates;
  for (Index first = 0; first < problem.size(); first += problem.width()) {
    for (const Index j : columns) coordinates.push_back(first + j);
    coordinates.push_back(first + problem.columns());
  }
  return coordinates;
}

// How much each column wants to enter, in units that compare: above zero if it does, and infinite
// if it is in already. The slopes are only as exact as those of the columns that are in, so one
// within their error of its threshold may want to enter too.
Vector urgencies(const Problem& problem, const Vector& spread, const Vector& theta,
                 const Vector& gradient, bool settled) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Vector urgency(problem.columns(), -infinity);
  const Vector slope = problem.penalty.steepest_slope(theta, gradient);
  double error = 0;
  for (Index j = 0; settled && j < problem.size(); ++j) {
    if (theta[j] != 0) error = std::max(error, std::abs(slope[j]) / std::sqrt(spread[j]));
  }
  for (Index first = 0; first < problem.size(); first += problem.width()) {
    for (Index column = 0, j = first; column < problem.columns(); ++column, ++j) {
      if (spread[j] == 0) continue;
      const double excess = std::abs(gradient[j]) - (1 + 1e-9) * problem.penalty.l1[j];
      urgency[column] = std::max(urgency[column],
                                 theta[j] != 0 ? infinity : excess / std::sqrt(spread[j]) + error);
    }
  }
  return urgency;
}

Indices most_urgent(const Vector& urgency, Index count) {
  Indices columns = indices_where(std::ssize(urgency), [&](Index j) {
    return urgency[j] > -std::numeric_limits<double>::infinity();
  });
  if (count < std::ssize(columns)) {
    std::ranges::nth_element(columns, columns.begin() + count, std::greater{},
                             [&](Index j) { return std::pair(urgency[j], j); });
    columns.resize(count);
    std::ranges::sort(columns);
  }
  return columns;
}

KinkedSolution solve_at_kink(const Problem& problem, Vector theta, const Goal& goal,
                             Driver& driver) {
  KinkedSolution solution = solve_interior_point(problem, std::move(theta), goal, driver);
  if (solution.converged || !driver.running()) return solution;
  return solve_interior_point(problem, std::move(solution.theta), goal, driver,
                              LinearSolver::conjugate_gradient);
}

}  // namespace

Solution solve_on_working_sets(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                               Driver& driver) {
  const Table* local = problem.data->local();
  const bool sharp = problem.loss->sharp();
  const Vector spread = problem.spread();
  Indices columns;
  Vector pull;  // at a sharp kink, residuals of zero do not tell the gradient
  bool settled = false;
  for (int round = 0;; ++round) {
    Point point = problem.evaluate(theta, pull.empty() ? Want::gradient : Want::value);
    if (!pull.empty()) point.gradient = local->accumulate(problem.centering, pull);
    driver.end_epoch(problem, theta, point.loss);
    Vector urgency = urgencies(problem, spread, theta, point.gradient, settled);
    const auto in_use = std::ranges::count(urgency, std::numeric_limits<double>::infinity());
    Index waiting = std::ranges::count_if(urgency, [](double value) { return value > 0; });
    for (const Index j : columns) waiting -= static_cast<Index>(urgency[j] > 0);
    if (waiting == 0 && settled) return {.theta = std::move(theta), .converged = true};
    if (!driver.running()) return {.theta = std::move(theta), .converged = false};

    // Dropping columns keeps the sets small, but could go round in circles.
    Index kept = in_use;
    if (round >= 12 || (sharp && round >= 6)) {
      for (const Index j : columns) urgency[j] = std::numeric_limits<double>::infinity();
      kept = std::ssize(columns);
    }
    const Index added = std::min(std::max<Index>(kept, 100), 2 * waiting + kept / 8 + 20);
    columns = most_urgent(urgency, kept + added);
    const bool too_many = sharp ? std::ssize(columns) >= problem.spec.most_dense
                                : problem.data->shape().is_large_copy(std::ssize(columns));
    const auto table = too_many ? nullptr : problem.data->take_columns(columns);
    if (!table) {
      return solve_on_all_columns(problem, std::move(theta), warm || round > 0, goal, driver);
    }
    const Problem smaller = problem.on_columns(*table, columns);
    const Indices coordinates = coordinates_of(problem, columns);
    Vector start(smaller.size());
    for (Index k = 0; k < smaller.size(); ++k) start[k] = std::exchange(theta[coordinates[k]], 0);

    // While many columns wait outside, this set's optimum is not worth all its digits.
    const bool rough = waiting > added / 2 && !sharp && !problem.least_squares();
    Driver inner = unsupervised();
    Solution solution;
    if (sharp) {
      KinkedSolution kinked = solve_at_kink(smaller, std::move(start), goal, inner);
      pull = std::move(kinked.pull);
      solution = std::move(kinked);
    } else {
      solution = solve_on_all_columns(smaller, std::move(start), warm || round > 0,
                                      rough ? goal.loosened(1e-3) : goal, inner);
    }
    for (Index k = 0; k < smaller.size(); ++k) theta[coordinates[k]] = solution.theta[k];
    if (waiting == 0 && !solution.converged) return {.theta = std::move(theta), .converged = false};
    settled = solution.converged && !rough;
  }
}

}  // namespace gdcore
