#include "solvers/automatic/quadratic.hpp"

namespace gdcore {
namespace {

constexpr double least_damping = 1e-13;

Vector newton_direction(const Symmetric& hessian, Indices order, double damping,
                        const Vector& slope, const Context& context) {
  const Cholesky factor(hessian, std::move(order), damping, pivot_floor(least_damping / 100),
                        context);
  Vector direction = factor.solve(slope);
  for (double& value : direction) value = -value;
  return direction;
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
    double damping = least_damping;
    for (int round = 0; round < 500; ++round) {
      double size = first_violation;
      for (const Index j : free_) size += hessian_[j][j] * theta_[j] * theta_[j];
      if (violation() <= 1e-27 * size) return true;
      // Sweeps are worth running for about as long as a factorization takes.
      for (Index sweeps = 0, calm = 0; calm < 2 && sweeps < 4 + support_size_ / 16; ++sweeps) {
        problem_.data->context().poll();
        calm = sweep() ? 0 : calm + 1;
      }
      // More columns than the data can tell apart send a step far off, and damping reins it in.
      const bool whole = newton_step(damping);
      damping =
          whole ? std::max(damping / 1000, least_damping) : std::clamp(10 * damping, 1e-8, 1e-4);
    }
    return false;
  }

  [[nodiscard]] const Vector& theta() const { return theta_; }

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

  // Returns whether the step was taken whole, with no coefficient stopped at zero.
  bool newton_step(double damping) {
    Indices support;
    std::ranges::copy_if(free_, std::back_inserter(support),
                         [&](Index j) { return theta_[j] != 0 || l1_[j] == 0; });
    const Vector slope = problem_.penalty.steepest_slope(theta_, gradient_);
    const Vector direction =
        newton_direction(hessian_, support, damping, slope, problem_.data->context());
    const auto zero_at = [&](Index j) {
      return l1_[j] > 0 && direction[j] * theta_[j] < 0 ? -theta_[j] / direction[j] : 2.0;
    };
    double safe = 1;
    for (const Index j : support) safe = std::min(safe, zero_at(j));
    // Up to the first zero the objective surely falls. A longer step may drop many columns at once.
    const double safe_change = simd::dot(slope, direction) * safe * (1 - safe / 2);
    for (double length = 1;; length = length < 1e-3 ? safe : std::max(length / 3, safe)) {
      Vector move(problem_.size());
      Vector gradient_change(problem_.size());
      for (const Index j : support) {
        move[j] = zero_at(j) <= length ? -theta_[j] : length * direction[j];
        simd::add_scaled(gradient_change.data(), move[j], hessian_[j], problem_.size());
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
};

}  // namespace

QuadraticStep minimize_quadratic(const Problem& problem, const Symmetric& hessian,
                                 const Vector& gradient, const Vector& theta) {
  if (!problem.penalty.has_l1) {
    Vector direction = newton_direction(hessian, problem.free_coordinates(), least_damping,
                                        gradient, problem.data->context());
    const double slope = simd::dot(gradient, direction);
    return {
        .direction = std::move(direction), .slope = slope, .decrease = -slope / 2, .solved = true};
  }
  Lasso lasso(problem, hessian, gradient, theta);
  const bool solved = lasso.solve();
  Vector direction = simd::difference(lasso.theta(), theta);
  double slope = 0;
  for (Index j = 0; j < problem.size(); ++j) {
    slope += gradient[j] * direction[j] +
             problem.penalty.l1[j] * (std::abs(lasso.theta()[j]) - std::abs(theta[j]));
  }
  const double decrease = -slope - simd::dot(direction, hessian.times(direction)) / 2;
  return {
      .direction = std::move(direction), .slope = slope, .decrease = decrease, .solved = solved};
}

}  // namespace gdcore
