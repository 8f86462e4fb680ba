// One descent step, coordinate by coordinate: θ ← soft_threshold(keep·θ − gain·g, threshold).
#pragma once

#include "solvers/problem.hpp"

namespace gdcore {

// What stays the same for all steps of a fit.
struct StepPlan {
  const Problem& problem;
  Vector metric;  // each coordinate's share of the rate
  Index batch_size;
  double momentum;
  // Steps follow changes in each row's remembered derivative, plus the mean of all of those, and
  // the L2 penalty is applied implicitly. The rate is then per row rather than per batch.
  bool variance_reduced;
  // How much of that mean to follow. None leaves plain implicit steps, for rows that come only
  // once.
  double recall = 1;

  [[nodiscard]] double batch_rate(double rate, Index rows) const {
    return variance_reduced ? rate * static_cast<double>(rows) : rate;
  }
};

struct StepRule {
  // Padded, so that a whole vector may be loaded from any coordinate.
  Vector keep;
  Vector gain;
  Vector threshold;

  StepRule() = default;
  StepRule(const StepPlan& plan, double rate)
      : keep(plan.problem.size() + simd::lanes), gain(keep), threshold(keep) {
    const ElasticNet& penalty = plan.problem.penalty;
    for (Index j = 0; j < plan.problem.size(); ++j) {
      const double step = rate * plan.metric[j];
      const double shrink = 2 * step * penalty.l2[j];
      keep[j] = plan.variance_reduced ? 1 / (1 + shrink) : 1 - shrink;
      gain[j] = plan.variance_reduced ? step * keep[j] : step;
      threshold[j] = gain[j] * penalty.l1[j];
    }
  }

  // `gradient` is the loss's alone. With momentum, `last_move` holds the step before this one.
  void apply(Vector& theta, const Vector& gradient, double momentum, Vector& last_move) const {
    using simd::load, simd::Vec;
    simd::for_vectors(std::ssize(theta), [&](Index at, auto part) {
      const Vec before = load(&theta[at], part);
      Vec after = load(&keep[at]) * before - load(&gain[at]) * load(&gradient[at], part);
      if (momentum > 0) after += Vec(momentum) * load(&last_move[at], part);
      after = soft_threshold(after, load(&threshold[at]));
      if (momentum > 0) simd::store(&last_move[at], after - before, part);
      simd::store(&theta[at], after, part);
    });
  }
};

}  // namespace gdcore
