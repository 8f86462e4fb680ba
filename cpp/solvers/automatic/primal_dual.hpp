// Each row, and each coefficient under L1, is a term max α·r − softness·α²/2 over low ≤ α ≤ high.
// At the optimum, with `over` and `under` the multipliers of the two bounds:
//
//   r = softness·α + over − under,   over·(high − α) = under·(α − low) = 0,   Σ α·∇r + ∇rest = 0
//
// The method follows Newton steps on these while it lets the middle products fall to zero together.
#pragma once

#include "linalg/conjugate_gradient.hpp"
#include "runtime/random.hpp"
#include "solvers/automatic/preconditioner.hpp"
#include "solvers/driver.hpp"
#include "solvers/gap_bound.hpp"

namespace gdcore::primal_dual {

using simd::load, simd::store, simd::Vec;

// Of the loss's slopes. Rounding keeps the multipliers from balancing much better.
constexpr double least_imbalance = 1e-13;

constexpr int max_refinements = 3;

// Solves the normal equations: roughly for the predictor, and then in earnest.
using Solve = std::function<Vector(Vector right_side, bool roughly)>;
// Whether an imbalance is small enough.
using Balanced = std::function<bool(const Vector&)>;

struct Direction {
  Vector theta;
  Vector residual;
  Vector alpha;
  Vector over;
  Vector under;
  double primal_length;
  double dual_length;
};

class Iterate {
 public:
  Iterate(const Problem& problem, const Table& table, const Vector& linear, Vector theta)
      : problem_(problem),
        table_(table),
        linear_(linear),
        bound_(problem),
        spread_(problem.spread()),
        kink_(*problem.loss->kink()),
        rows_(table.shape().rows),
        penalized_(
            indices_where(problem.size(), [&](Index j) { return problem.penalty.l1[j] > 0; })),
        terms_(rows_ + std::ssize(penalized_)),
        theta_(std::move(theta)),
        residual_(apply(theta_)),
        alpha_(terms_),
        above_low_(terms_),
        below_high_(terms_),
        softness_(terms_),
        over_(terms_),
        under_(terms_),
        stiffness_(terms_) {
    for (Index i = 0; i < rows_; ++i) {
      residual_[i] -= table.target()[i] - problem.centering.target;
      const double share = row_share(i);
      above_low_[i] = -kink_.low * share;
      below_high_[i] = kink_.high * share;
      softness_[i] = kink_.softness / share;
    }
    for (Index i = rows_; i < terms_; ++i) {
      above_low_[i] = below_high_[i] = problem.penalty.l1[penalized_[i - rows_]];
    }
    const double typical =
        (loss() + problem.penalty.value(theta_)) / static_cast<double>(terms_) + 1e-200;
    for (Index i = 0; i < terms_; ++i) {
      const double margin = typical / (above_low_[i] + below_high_[i]);
      over_[i] = std::max(residual_[i], 0.0) + margin;
      under_[i] = std::max(-residual_[i], 0.0) + margin;
    }
  }

  [[nodiscard]] const Vector& theta() const { return theta_; }
  [[nodiscard]] Vector pull() const { return {alpha_.begin(), alpha_.begin() + rows_}; }

  [[nodiscard]] double loss() const { return loss_of(residual_); }

  [[nodiscard]] double duality_gap() const {
    return simd::dot(over_, below_high_) + simd::dot(under_, above_low_);
  }

  // The duality gap holds only if the multipliers balance: this gradient is zero.
  [[nodiscard]] Vector imbalance() const { return total_gradient(alpha_); }

  // What an imbalance may add to the gap: by the penalty's bound, or else by the residual test, in
  // which the baseline's objective stands for the distance that θ might have to go.
  [[nodiscard]] double cost_of(const Vector& imbalance, double objective, double baseline) const {
    double square = 0;
    for (Index j = 0; j < problem_.size(); ++j) {
      if (spread_[j] > 0) square += imbalance[j] * imbalance[j] / spread_[j];
    }
    const double width = kink_.high - kink_.low;
    square /= width * width;
    if (square <= least_imbalance * least_imbalance) return 0;
    const double spill = problem_.spec.fit_intercept ? std::abs(imbalance.back()) : 0;
    return std::min(square / residual_margin * baseline,
                    spill / width * baseline + bound_(imbalance, objective, spill));
  }

  void update_stiffness() {
    simd::for_vectors(terms_, [&](Index at, auto part) {
      const Vec low = load(&above_low_[at], part);
      const Vec high = load(&below_high_[at], part);
      const Vec scaled = load(&softness_[at], part) * low * high + load(&over_[at], part) * low +
                         load(&under_[at], part) * high;
      store(&stiffness_[at], low * high / scaled, part);
    });
  }

  [[nodiscard]] Cholesky factor() const {
    Symmetric normal = weighted_gram(table_.matrix(), problem_.centering,
                                     {.weight = stiffness_.data()}, table_.context());
    const Vector diagonal = penalty_curvature();
    for (Index j = 0; j < problem_.size(); ++j) normal[j][j] += diagonal[j];
    return {normal, problem_.free_coordinates(), 1e-15, pivot_floor(1e-14), table_.context()};
  }

  // What the solver leaves of the right side becomes the next imbalance.
  [[nodiscard]] Solve by_conjugate_gradient(BlockChoice& choice, Driver& driver,
                                            const Balanced& balanced) const {
    const auto times = [this](const Vector& vector) {
      Vector pulls = apply(vector);
      for (Index i = 0; i < terms_; ++i) pulls[i] *= stiffness_[i];
      return transposed(pulls, vector);
    };
    return
        [this, times, &choice, &driver, &balanced, inverse = std::optional(preconditioner(choice))](
            const Vector& right_side, bool roughly) mutable {
          while (true) {
            const double first_size = inverse->square_norm(right_side);
            const auto goes_on = [&](const Vector& left, double size) {
              const bool shaped = size <= 1e-6 * first_size;
              return driver.count_product() && !(shaped && (roughly || balanced(left))) &&
                     choice.keeps();
            };
            Vector solution = conjugate_gradient(times, *inverse, right_side,
                                                 inverse->square_norm(rounding_errors()), goes_on);
            if (inverse->follows(choice)) return solution;
            inverse.emplace(preconditioner(choice));
          }
        };
  }

  // With `balanced`, the direction is refined until it would leave so little imbalance.
  void step(const Solve& solve, const Balanced& balanced) {
    Vector over_goal(terms_);
    Vector under_goal(terms_);
    const Direction trial = direction([&](Vector side) { return solve(std::move(side), true); }, {},
                                      over_goal, under_goal);
    const double gap = duality_gap();
    const double goal = std::pow(gap_after(trial) / gap, 3) * gap / static_cast<double>(2 * terms_);
    for (Index i = 0; i < terms_; ++i) {
      over_goal[i] = goal + trial.over[i] * trial.alpha[i];
      under_goal[i] = goal - trial.under[i] * trial.alpha[i];
    }
    advance(direction([&](Vector side) { return solve(std::move(side), false); }, balanced,
                      over_goal, under_goal));
  }

  // An interior point has no exact zeros. A coefficient is on its way to zero if the last step
  // shrank it by more than it shrank its multiplier's distance to a bound.
  [[nodiscard]] Vector with_zeros(double allowed) const {
    Vector theta = theta_;
    for (const Index j : vanishing_) theta[j] = 0;
    if (vanishing_.empty()) return theta;
    const Vector move = simd::difference(theta, theta_);
    Vector residual = apply(move);
    simd::add_scaled(residual, 1, residual_);
    const double rise = loss_of(residual) - loss() + simd::dot(linear_, move) +
                        problem_.penalty.value(theta) - problem_.penalty.value(theta_);
    return rise <= allowed ? theta : theta_;
  }

 private:
  [[nodiscard]] double row_share(Index i) const {
    return (table_.weights() == nullptr ? 1 : table_.weights()[i]) / problem_.data->shape().weight;
  }

  [[nodiscard]] double loss_of(const Vector& residual) const {
    const LossRows rows{.count = rows_,
                        .stride = rows_,
                        .prediction = residual.data(),
                        .target = zeros_.data(),
                        .weight = table_.weights()};
    return problem_.loss->evaluate(rows, nullptr).loss / problem_.data->shape().weight;
  }

  // The change in each term's residual for a change in θ.
  [[nodiscard]] Vector apply(const Vector& theta) const {
    Vector values = table_.multiply(problem_.centering, theta);
    for (const Index j : penalized_) values.push_back(theta[j]);
    return values;
  }

  // The transpose of `apply`, plus the gradient of the L2 term.
  [[nodiscard]] Vector transposed(const Vector& alpha, const Vector& theta) const {
    Vector gradient = table_.accumulate(problem_.centering, alpha);
    for (Index i = rows_; i < terms_; ++i) gradient[penalized_[i - rows_]] += alpha[i];
    problem_.penalty.add_l2_gradient(theta, gradient);
    return gradient;
  }

  [[nodiscard]] Vector total_gradient(const Vector& alpha) const {
    Vector gradient = transposed(alpha, theta_);
    simd::add_scaled(gradient, 1, linear_);
    return gradient;
  }

  // What the penalties add to the diagonal of the normal equations.
  [[nodiscard]] Vector penalty_curvature() const {
    Vector diagonal = problem_.penalty.l2;
    for (double& value : diagonal) value *= 2;
    for (Index i = rows_; i < terms_; ++i) diagonal[penalized_[i - rows_]] += stiffness_[i];
    return diagonal;
  }

  [[nodiscard]] Preconditioner preconditioner(const BlockChoice& choice) const {
    const auto weigh = [&](Range rows, double* out) {
      std::copy_n(&stiffness_[rows.first], rows.count, out);
    };
    Preconditioner inverse(choice, weigh, 1, penalty_curvature());
    inverse.restrict_to(problem_.free_coordinates());
    return inverse;
  }

  // Like those of an imbalance.
  [[nodiscard]] Vector rounding_errors() const {
    Vector errors(problem_.size());
    for (Index j = 0; j < problem_.size(); ++j) {
      errors[j] = (random_share(7, j) - 0.5) * rounding_share / 4 * (kink_.high - kink_.low) *
                  std::sqrt(spread_[j]);
    }
    return errors;
  }

  // Toward over·(high − α) = over_goal and under·(α − low) = under_goal.
  [[nodiscard]] Direction direction(const std::function<Vector(Vector)>& solve,
                                    const Balanced& balanced, const Vector& over_goal,
                                    const Vector& under_goal) const {
    Direction d{.alpha = Vector(terms_), .over = Vector(terms_), .under = Vector(terms_)};
    Vector aimed(terms_);
    for (Index i = 0; i < terms_; ++i) {
      d.over[i] = over_goal[i] / below_high_[i];
      d.under[i] = under_goal[i] / above_low_[i];
    }
    for (Index i = 0; i < terms_; ++i) {
      d.alpha[i] =
          stiffness_[i] * (residual_[i] - softness_[i] * alpha_[i] - d.over[i] + d.under[i]);
    }
    d.theta.resize(problem_.size());
    d.residual.resize(terms_);
    for (int round = 0; round <= (balanced ? max_refinements : 0); ++round) {
      for (Index i = 0; i < terms_; ++i) aimed[i] = alpha_[i] + d.alpha[i];
      Vector left = total_gradient(aimed);
      problem_.penalty.add_l2_gradient(d.theta, left);
      if (round > 0 && balanced(left)) break;
      const Vector back = solve(std::move(left));
      const Vector change = apply(back);
      simd::add_scaled(d.theta, -1, back);
      for (Index i = 0; i < terms_; ++i) {
        d.residual[i] -= change[i];
        d.alpha[i] -= stiffness_[i] * change[i];
      }
    }

    Vec primal(0.0);
    Vec dual(0.0);
    simd::for_vectors(terms_, [&](Index at, auto part) {
      const Vec alpha = load(&d.alpha[at], part);
      const Vec rise = alpha / load(&below_high_[at], part);
      const Vec fall = -alpha / load(&above_low_[at], part);
      const Vec over = load(&d.over[at], part) + load(&over_[at], part) * (rise - Vec(1.0));
      const Vec under = load(&d.under[at], part) + load(&under_[at], part) * (fall - Vec(1.0));
      store(&d.over[at], over, part);
      store(&d.under[at], under, part);
      dual = simd::max(dual, simd::keep(simd::max(rise, fall), part));
      primal = simd::max(primal, simd::keep(-simd::min(over / load(&over_[at], part),
                                                       under / load(&under_[at], part)),
                                            part));
    });
    constexpr double to_boundary = 0.9995;
    d.primal_length = to_boundary / std::max(xsimd::reduce_max(primal), to_boundary);
    d.dual_length = to_boundary / std::max(xsimd::reduce_max(dual), to_boundary);
    // Quadratic terms tie the two together.
    if (kink_.softness > 0 || problem_.penalty.has_l2) {
      d.primal_length = d.dual_length = std::min(d.primal_length, d.dual_length);
    }
    return d;
  }

  [[nodiscard]] double gap_after(const Direction& d) const {
    return simd::sum_over(terms_, [&](Index at, auto part) {
      const Vec move = Vec(d.dual_length) * load(&d.alpha[at], part);
      const Vec over = load(&over_[at], part) + Vec(d.primal_length) * load(&d.over[at], part);
      const Vec under = load(&under_[at], part) + Vec(d.primal_length) * load(&d.under[at], part);
      return over * (load(&below_high_[at], part) - move) +
             under * (load(&above_low_[at], part) + move);
    });
  }

  void advance(const Direction& d) {
    vanishing_.clear();
    for (Index i = rows_; i < terms_; ++i) {
      const double size_change =
          d.primal_length * (d.over[i] + d.under[i]) / (over_[i] + under_[i]);
      const double room_change =
          d.dual_length * d.alpha[i] / (alpha_[i] < 0 ? above_low_[i] : -below_high_[i]);
      if (size_change < std::min(room_change, -0.1)) vanishing_.push_back(penalized_[i - rows_]);
    }
    simd::add_scaled(theta_, d.primal_length, d.theta);
    simd::add_scaled(residual_, d.primal_length, d.residual);
    simd::add_scaled(over_, d.primal_length, d.over);
    simd::add_scaled(under_, d.primal_length, d.under);
    simd::add_scaled(alpha_, d.dual_length, d.alpha);
    simd::add_scaled(above_low_, d.dual_length, d.alpha);
    simd::add_scaled(below_high_, -d.dual_length, d.alpha);
  }

  const Problem& problem_;
  const Table& table_;
  const Vector& linear_;
  GapBound bound_;
  Vector spread_;
  Kink kink_;
  Index rows_;
  Indices penalized_;
  Index terms_;
  Vector theta_;
  Vector zeros_ = Vector(rows_);
  // For each term. The distances to the bounds are kept apart from α, whose digits would run out.
  Vector residual_;
  Vector alpha_;
  Vector above_low_;
  Vector below_high_;
  Vector softness_;
  Vector over_;
  Vector under_;
  Vector stiffness_;
  Indices vanishing_;
};

}  // namespace gdcore::primal_dual
