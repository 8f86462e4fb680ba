// Which solver suits a problem, by its loss, penalty and shape.
#include "solvers/automatic/automatic.hpp"
#include "solvers/automatic/goal.hpp"
#include "solvers/automatic/interior_point.hpp"
#include "solvers/automatic/least_squares.hpp"
#include "solvers/automatic/matrix_free.hpp"
#include "solvers/automatic/newton.hpp"
#include "solvers/automatic/newton_cg.hpp"
#include "solvers/automatic/reductions.hpp"
#include "solvers/automatic/ridge.hpp"
#include "solvers/automatic/tall.hpp"

namespace gdcore {
namespace {

// Gradient passes alone seldom finish in fewer than this, and nothing under this cost matters.
constexpr double usual_passes = 40;
constexpr double negligible_cost = 3e6;
// If they have not finished by now, Newton-CG is the faster way.
constexpr Index max_gradient_passes = 100;

// Of forming and factoring the cross products of all rows, in the units of Chunks::plan.
double products_cost(const Shape& shape, Index fits = 1, Index fits_per_factor = 1) {
  const auto width = static_cast<double>(shape.columns);
  return static_cast<double>(shape.rows) * shape.gram_row_cost / static_cast<double>(fits) +
         width * width * (width / 60 + 20) / static_cast<double>(fits_per_factor);
}

// Whether MSE is cheaper from the cross products of all rows than by Newton from those of a sample.
bool products_beat_sampling(const Shape& shape, Index fits = 1) {
  const auto rows = static_cast<double>(shape.rows);
  const double sampled =
      1.3 * static_cast<double>(Newton::sample_size(shape)) * shape.gram_row_cost;
  return rows * shape.gram_row_cost / static_cast<double>(fits) <=
         sampled + 12 * rows * shape.row_cost;
}

bool uses_products(const Problem& problem) {
  return problem.least_squares() && products_beat_sampling(problem.data->shape());
}

// What a solver with a Hessian would take, in passes.
double dense_passes(const Problem& problem) {
  const Shape& shape = problem.data->shape();
  if (uses_products(problem)) return products_cost(shape) / problem.pass_cost();
  // Dense passes cost little for each further output, and softmax needs more Hessians.
  const double hessians = problem.outputs() > 2 && !shape.sparse ? 8 : 2;
  return hessians * Newton::refresh_cost(problem, static_cast<double>(Newton::sample_size(shape)));
}

// The same for one that works with the products between rows.
double row_space_passes(const Problem& problem, Index fits) {
  const Shape& shape = problem.data->shape();
  const auto rows = static_cast<double>(shape.rows);
  const double forming = shape.sparse ? 0 : rows * rows * static_cast<double>(shape.columns) / 28;
  const double cube = rows * rows * rows;
  return ((forming + cube / 20) / static_cast<double>(fits) + cube / 60) / problem.pass_cost() *
         (problem.least_squares() ? 1 : 2);
}

// A Hessian takes a GramBuilder for each pair of classes, and none is smaller than this.
bool fits_dense(const Problem& problem, Index width) {
  constexpr Index least_width = 64;
  return std::max(width, least_width) * problem.outputs() <= problem.spec.most_dense;
}

bool is_cheap(const Problem& problem, double passes) {
  return passes <= usual_passes || passes * problem.pass_cost() <= negligible_cost;
}

bool suits_row_space(const Problem& problem) {
  const Shape& shape = problem.data->shape();
  if (problem.penalty.has_l1 || problem.data->local() == nullptr ||
      shape.columns <= std::max<Index>(shape.rows, 100) || !fits_dense(problem, shape.rows + 1)) {
    return false;
  }
  // Products between rows drown small columns in large ones, which a weak penalty would notice.
  const Vector spread = problem.spread();
  double total = 0;
  for (Index j = 0; j < problem.columns(); ++j) total += spread[j] * problem.metric[j];
  const double typical = total / static_cast<double>(shape.columns);
  const double least = 1e-6 * typical;
  const auto faint = std::ranges::count_if(
      problem.free_coordinates(), [&](Index j) { return spread[j] * problem.metric[j] < least; });
  return typical > 0 && (!problem.penalty.active() || problem.spec.l2 > least ||
                         shape.columns - faint > shape.rows);
}

// As nearly as the last digits of θ allow, which large coefficients make the coarser limit.
bool fits_exactly(const Problem& problem, const Vector& theta, const Goal& goal) {
  if (!problem.loss->of_residual()) return false;
  const Vector spread = problem.spread();
  double square = 0;
  for (Index j = 0; j < problem.size(); ++j) square += spread[j] * theta[j] * theta[j];
  const double residual = rounding_share * std::sqrt(square);
  const double rounding = residual * problem.loss->scalar()->derivative(residual, 0);
  return problem.evaluate(theta, Want::value).objective <=
         std::min(rounding, goal.tol * goal.baseline.objective);
}

}  // namespace

bool suits_least_squares(const Shape& shape, const ModelSpec& spec, Index fits) {
  if (spec.loss.name != "mse" || shape.columns >= spec.most_dense) return false;
  if (products_cost(shape) <= negligible_cost) return true;
  if (shape.columns > shape.rows || !products_beat_sampling(shape, fits)) return false;
  // A path of L2 penalties takes about as long as two factorizations.
  const Index fits_per_factor = spec.l1 == 0 ? std::max<Index>(fits / 2, 1) : 1;
  // Without a penalty, only a factorization can tell that the optimum has been reached.
  return (spec.l1 == 0 && spec.l2 == 0) ||
         2 * products_cost(shape, fits, fits_per_factor) <=
             usual_passes * shape.row_cost * static_cast<double>(shape.rows);
}

std::vector<Ridge> solve_ridge_path(const Problem& problem, const Vector& strengths) {
  if (has_products(problem) && problem.columns() >= 64) {
    return ridges_by_columns(problem, strengths);
  }
  if (!has_products(problem) && suits_row_space(problem)) return ridges_by_rows(problem, strengths);
  return std::vector<Ridge>(strengths.size());
}

Solution make_sure(const Problem& problem, Solution solution, const Goal& goal, Driver& driver) {
  const auto open = [&] { return !solution.converged && driver.running(); };
  if (solution.last_resort || !open()) return solution;
  if (fits_exactly(problem, solution.theta, goal)) {
    return {.theta = std::move(solution.theta), .converged = true};
  }
  const bool by_rows = problem.loss->kink() && problem.data->local() != nullptr;
  if (!problem.loss->sharp()) {
    solution = solve_newton_cg(problem, std::move(solution.theta), goal, driver, !by_rows);
  }
  if (by_rows && open()) {
    solution = solve_interior_point(problem, std::move(solution.theta), goal, driver,
                                    LinearSolver::conjugate_gradient);
  }
  solution.last_resort = true;
  return solution;
}

namespace {

// For more coordinates than a square matrix may have.
Solution solve_wide(const Problem& problem, Vector theta, const Goal& goal, Driver& driver) {
  const Shape& shape = problem.data->shape();
  if (problem.loss->sharp() && problem.data->local() == nullptr) {
    return solve_matrix_free(problem, std::move(theta), goal, driver);
  }
  // Gradient passes can show their result under a penalty, or at an exact fit.
  if (!problem.loss->sharp() && (problem.penalty.active() || shape.columns >= shape.rows)) {
    Solution solution =
        solve_matrix_free(problem, std::move(theta), goal, driver, max_gradient_passes);
    if (solution.converged || !driver.running()) return solution;
    theta = std::move(solution.theta);
  }
  if (problem.penalty.active()) return {.theta = std::move(theta), .converged = false};
  return solve_on_independent_block(problem, std::move(theta), goal, driver);
}

Solution solve_quickly(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                       Driver& driver) {
  if (has_products(problem)) return solve_least_squares(problem, std::move(theta), driver);
  const bool row_space = suits_row_space(problem);
  if (!row_space && !fits_dense(problem, problem.width())) {
    return solve_wide(problem, std::move(theta), goal, driver);
  }

  // Gradient passes may be done sooner than a factorization. They get as long as that would take.
  const double passes =
      row_space ? row_space_passes(problem, driver.fits()) : dense_passes(problem);
  const bool resumes = driver.trail() != nullptr && driver.trail()->expansion;
  if (problem.penalty.active() && !resumes && !problem.loss->sharp() &&
      !is_cheap(problem, row_space ? passes / 2 : passes)) {
    Solution solution = solve_matrix_free(problem, std::move(theta), goal, driver,
                                          static_cast<Index>(std::min(passes, 300.0)));
    if (solution.converged || !driver.running()) return solution;
    theta = std::move(solution.theta);
    warm = true;
  }
  if (row_space && problem.least_squares() && problem.penalty.active() && driver.fits() == 1) {
    if (Ridge ridge = ridges_by_rows(problem, {problem.spec.l2})[0]; !ridge.theta.empty()) {
      driver.end_epoch(problem, ridge.theta, ridge.loss);
      return {.theta = std::move(ridge.theta), .converged = true};
    }
  }
  if (row_space) return solve_in_row_space(problem, goal, driver);
  if (uses_products(problem)) return solve_least_squares(problem, std::move(theta), driver);
  if (problem.penalty.active()) return solve_tall(problem, std::move(theta), warm, goal, driver);
  return solve_on_independent_columns(problem, std::move(theta), warm, goal, driver);
}

}  // namespace

Solution solve_on_all_columns(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                              Driver& driver) {
  return make_sure(problem, solve_quickly(problem, std::move(theta), warm, goal, driver), goal,
                   driver);
}

Solution solve(const Problem& problem, Vector theta, bool warm, const Goal& goal, Driver& driver) {
  const bool too_wide =
      !fits_dense(problem, problem.width()) || !is_cheap(problem, 2 * dense_passes(problem));
  if (problem.penalty.has_l1 && too_wide &&
      (!problem.loss->sharp() || problem.data->local() != nullptr)) {
    return solve_on_working_sets(problem, std::move(theta), warm, goal, driver);
  }
  return solve_on_all_columns(problem, std::move(theta), warm, goal, driver);
}

}  // namespace gdcore
