#include "solvers/automatic/quadratic.hpp"

#include "runtime/random.hpp"

namespace gdcore {
namespace {

// Enough to factor a singular matrix, along whose null space a step is then very long.
constexpr double damping = 1e-13;

Cholesky damped_factor(const Problem& problem, const Symmetric& hessian, Indices order) {
  return {hessian, std::move(order), damping, pivot_floor(damping / 100), problem.data->context()};
}

// Coordinate descent finds which coefficients are non-zero and their signs. Newton steps on those
// then finish the job, which coordinate descent would not on correlated columns.
class Lasso {
 public:
  Lasso(const Problem& problem, const Symmetric& hessian, Vector gradient, Vector theta)
      : problem_(problem),
        l1_(problem.penalty.l1),
        hessian_(hessian),
        free_(indices_where(problem.size(),
                            [&](Index j) { return problem.metric[j] > 0 && hessian[j][j] > 0; })),
        theta_(std::move(theta)),
        gradient_(std::move(gradient)) {}

  bool solve() {
    const double first_violation = violation();
    for (int round = 0; round < 500; ++round) {
      double size = first_violation;
      for (const Index j : free_) size += hessian_[j][j] * theta_[j] * theta_[j];
      // A slope this small may still lead far along a flat direction, as only a Newton step shows.
      if (round > 0 && violation() <= 1e-27 * size) return true;
      // Sweeps are worth running for about as long as a factorization takes.
      for (Index sweeps = 0, calm = 0; calm < 2 && sweeps < 4 + support_size_ / 16; ++sweeps) {
        problem_.data->context().poll();
        calm = sweep() ? 0 : calm + 1;
      }
      minimize_on_support();
    }
    return false;
  }

  [[nodiscard]] const Vector& theta() const { return theta_; }
  [[nodiscard]] double least_pivot() const { return least_pivot_; }

 private:
  [[nodiscard]] double violation() const {
    const Vector slope = problem_.penalty.steepest_slope(theta_, gradient_);
    double total = 0;
    for (const Index j : free_) total += slope[j] * slope[j] / hessian_[j][j];
    return total;
  }

  // Returns whether any sign changed.
  bool sweep() {
    bool changed = false;
    support_size_ = 0;
    for (const Index j : free_) {
      const double before = theta_[j];
      const double curvature = hessian_[j][j];
      const double after = soft_threshold(before * curvature - gradient_[j], l1_[j]) / curvature;
      support_size_ += static_cast<Index>(after != 0);
      if (after == before) continue;
      changed = changed || (l1_[j] > 0 && after * before <= 0);
      theta_[j] = after;
      simd::add_scaled(gradient_.data(), after - before, hessian_[j], problem_.size());
    }
    return changed;
  }

  void minimize_on_support() {
    Indices support = free_;
    const auto at_zero = [&](Index j) { return theta_[j] == 0 && l1_[j] > 0; };
    while (true) {
      std::erase_if(support, at_zero);
      Cholesky factor = damped_factor(problem_, hessian_, support);
      least_pivot_ = factor.least_pivot();
      // Removing a few columns from the factor is cheaper than starting afresh.
      Indices dropped;
      do {
        problem_.data->context().poll();
        for (const Index position : dropped) factor.remove(position);
        if (newton_step(factor)) return;
        dropped = indices_where(
            factor.size(), [&](Index k) { return factor.independent(k) && at_zero(support[k]); });
      } while (std::ssize(dropped) <= 2 + factor.size() / 32);
    }
  }

  // Returns whether the step was taken whole, with no coefficient stopped at zero.
  bool newton_step(const Cholesky& factor) {
    const Indices& support = factor.order();
    const Vector slope = problem_.penalty.steepest_slope(theta_, gradient_);
    Vector direction = factor.solve(slope);
    for (double& value : direction) value = -value;
    const auto zero_at = [&](Index j) {
      return l1_[j] > 0 && direction[j] * theta_[j] < 0 ? -theta_[j] / direction[j] : 2.0;
    };
    double safe = 1;
    for (const Index j : support) safe = std::min(safe, zero_at(j));
    // Up to the first zero the objective surely falls. A longer step may drop many columns at once.
    const double safe_change = simd::dot(slope, direction) * safe * (1 - safe / 2);
    for (double length = std::min(1.0, 100 * safe);; length = std::max(length / 5, safe)) {
      Vector move(problem_.size());
      Vector gradient_change(problem_.size());
      for (const Index j : support) {
        move[j] = zero_at(j) <= length ? -theta_[j] : length * direction[j];
        if (move[j] != 0) {
          simd::add_scaled(gradient_change.data(), move[j], hessian_[j], problem_.size());
        }
      }
      if (length == safe ||
          simd::dot(slope, move) + simd::dot(gradient_change, move) / 2 < safe_change) {
        simd::add_scaled(theta_, 1, move);
        simd::add_scaled(gradient_, 1, gradient_change);
        return safe == 1;
      }
    }
  }

  const Problem& problem_;
  const Vector& l1_;
  const Symmetric& hessian_;
  Indices free_;
  Vector theta_;
  Vector gradient_;
  Index support_size_ = 0;
  double least_pivot_ = 1;
};

}  // namespace

QuadraticModel::QuadraticModel(const Problem& problem, Symmetric hessian)
    : problem_(problem), hessian_(std::move(hessian)) {
  if (problem.penalty.has_l1) {
    hessian_.mirror();
  } else {
    factor_ = damped_factor(problem, hessian_, problem.free_coordinates());
  }
}

std::vector<Vector> QuadraticModel::uncertain_directions(Index count) const {
  const Cholesky factor =
      factor_ ? *factor_ : damped_factor(problem_, hessian_, problem_.free_coordinates());
  std::vector<Vector> directions;
  for (Index k = 0; k < count; ++k) {
    Vector signs(factor.size());
    for (Index j = 0; j < factor.size(); ++j) signs[j] = random_share(5 + k, j) < 0.5 ? -1 : 1;
    directions.push_back(factor.back_substitute(std::move(signs), problem_.size()));
  }
  return directions;
}

void QuadraticModel::learn(const Point& from, const Point& to) {
  Secants::Secant secant = Secants::between(from, to);
  const Vector expected = hessian_.times(secant.move);
  const double expected_curvature = simd::dot(secant.move, expected);
  if (expected_curvature <= 0 || secant.curvature <= 1e-4 * expected_curvature) return;
  if (factor_) {
    secants_.add(std::move(secant));
    return;
  }
  hessian_.add_outer(1 / secant.curvature, secant.gradient_change.data(),
                     secant.gradient_change.data());
  hessian_.add_outer(-1 / expected_curvature, expected.data(), expected.data());
  hessian_.mirror();
}

QuadraticStep QuadraticModel::minimize(const Vector& gradient, const Vector& theta) const {
  if (factor_) {
    Vector direction =
        secants_.direction(gradient, [&](const Vector& vector) { return factor_->solve(vector); });
    const double slope = simd::dot(gradient, direction);
    return {
        .direction = std::move(direction), .slope = slope, .decrease = -slope / 2, .solved = true};
  }
  Lasso lasso(problem_, hessian_, gradient, theta);
  const bool solved = lasso.solve();
  Vector direction = simd::difference(lasso.theta(), theta);
  double slope = 0;
  for (Index j = 0; j < problem_.size(); ++j) {
    slope += gradient[j] * direction[j] +
             problem_.penalty.l1[j] * (std::abs(lasso.theta()[j]) - std::abs(theta[j]));
  }
  const double decrease = -slope - simd::dot(direction, hessian_.times(direction)) / 2;
  return {.direction = std::move(direction),
          .slope = slope,
          .decrease = decrease,
          .solved = solved,
          .least_pivot = lasso.least_pivot()};
}

}  // namespace gdcore
