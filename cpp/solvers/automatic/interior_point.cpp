// When to stop the steps of primal_dual.hpp, and how to solve their normal equations.
#include "solvers/automatic/interior_point.hpp"

#include "solvers/automatic/primal_dual.hpp"

namespace gdcore {
namespace {

using primal_dual::Balanced, primal_dual::Solve;

// Under a smaller pivot, a factor has lost sight of some direction.
constexpr double least_sound_pivot = 1e-11;

}  // namespace

KinkedSolution solve_interior_point(const Problem& problem, const Table& table,
                                    const Vector& linear, double other_loss, Vector theta,
                                    const Baseline& baseline,
                                    const std::function<double(double)>& wanted,
                                    const std::function<double(double)>& required, Driver& driver,
                                    LinearSolver solver) {
  primal_dual::Iterate method(problem, table, linear, std::move(theta));
  KinkedSolution best{{.theta = method.theta(), .converged = false}, method.pull()};
  double best_gap = std::numeric_limits<double>::infinity();
  double loss = method.loss();
  const bool all_rows = std::ranges::all_of(linear, [](double value) { return value == 0; });
  bool refines = false;
  std::optional<BlockChoice> choice;
  const double first_objective =
      loss + problem.penalty.value(method.theta()) + 1e6 * required(loss);
  for (int iteration = 0, failures = 0; iteration < 200 && failures < (best.converged ? 3 : 20);
       ++iteration) {
    const double objective = loss + problem.penalty.value(method.theta());
    const auto cost_of = [&](const Vector& imbalance) {
      return method.cost_of(imbalance, objective + other_loss, baseline.objective);
    };
    const Balanced balanced = [&](const Vector& imbalance) {
      return cost_of(imbalance) <= required(objective) / 10;
    };
    if (objective == 0 && all_rows) {
      best.converged = true;
      break;
    }
    method.update_stiffness();
    Solve solve;
    if (solver == LinearSolver::cholesky) {
      Cholesky factor = method.factor();
      // Later pivots are small by nature, and some rows alone may lack a column.
      if (iteration == 0 &&
          (factor.least_pivot() < least_sound_pivot || (all_rows && !factor.full_rank()))) {
        solver = LinearSolver::conjugate_gradient;
      }
      solve = [factor = std::move(factor)](const Vector& side, bool /*roughly*/) {
        return factor.solve(side);
      };
    }
    if (solver == LinearSolver::conjugate_gradient) {
      if (!choice) choice.emplace(problem, &table);
      solve = method.by_conjugate_gradient(*choice, driver, balanced);
      refines = true;
    }
    method.step(solve, refines ? balanced : Balanced());
    loss = method.loss();
    double gap = method.duality_gap();
    const bool close = gap <= 1e3 * required(objective);
    // The imbalance is held to what is required. Further digits of the gap are a bonus.
    if (close) {
      const double cost = cost_of(method.imbalance());
      if (cost > required(objective) / 2) {
        gap += cost;
        refines = true;
      }
    }
    if (all_rows) gap = std::min(gap, loss + problem.penalty.value(method.theta()));
    if (!std::isfinite(gap) || loss > 1e8 * first_objective) break;  // unbounded, for lack of rows
    if (gap <= required(objective) ? gap < best_gap : !best.converged) {
      best.converged = gap <= required(objective);
      best.theta = best.converged
                       ? method.with_zeros(std::min(1e3 * gap, required(objective) - gap))
                       : method.theta();
      best.pull = method.pull();
    }
    failures = gap < 0.9 * best_gap || !close ? 0 : failures + 1;
    best_gap = std::min(gap, best_gap);
    driver.end_epoch(problem, best.theta, loss);
    if (gap <= wanted(objective) || !driver.running()) break;
  }
  return best;
}

KinkedSolution solve_interior_point(const Problem& problem, Vector theta, const Goal& goal,
                                    Driver& driver, LinearSolver solver) {
  const Table& table = *problem.data->local();
  const Index rows = table.shape().rows;
  // Telling zeros from small coefficients takes more digits than the objective does.
  const double aim = std::max(problem.penalty.has_l1 ? std::min(goal.aim, 1e-11) : goal.aim, 1e-14);
  const auto solve_on = [&](const Table& used) {
    return solve_interior_point(
        problem, used, Vector(problem.size()), 0, std::move(theta), goal.baseline,
        [&](double objective) { return goal.baseline.allowance(aim, objective); },
        [&](double objective) { return goal.required(objective); }, driver, solver);
  };
  const Indices counted = table.counted_rows();
  if (std::ssize(counted) == rows) return solve_on(table);
  KinkedSolution solution = solve_on(*table.take_rows(counted));
  Vector pull(rows);
  for (Index k = 0; k < std::ssize(counted); ++k) pull[counted[k]] = solution.pull[k];
  solution.pull = std::move(pull);
  return solution;
}

}  // namespace gdcore
