#include "solvers/descent/referee.hpp"

namespace gdcore {

Referee::Referee(Problem& problem, Driver& driver, std::optional<double> tol,
                 std::function<Optimum(const Vector&)> find_optimum)
    : problem_(problem),
      driver_(driver),
      tol_(tol),
      find_optimum_(std::move(find_optimum)),
      baseline_(problem) {
  if (problem.spec.automatic_delta) delta_rule_.emplace(problem);
}

void Referee::set_delta(double delta) {
  problem_.set_delta(delta);
  baseline_ = Baseline(problem_);
  best_so_far_.clear();
}

void Referee::follow_delta(const Vector& theta) {
  if (!delta_rule_) return;
  const double delta = (*delta_rule_)(problem_, theta);
  const double change = std::abs(delta / problem_.spec.loss.parameter - 1);
  if (delta_changes_ > 0 && change < (judging() ? 1e-2 : 1e-4)) return;
  set_delta(delta);
  // A noisy loop would keep δ moving, and so never show a plateau.
  if (++delta_changes_ == 25 && judging()) consult(theta);
}

bool Referee::consult(const Vector& theta) {
  if (optimum_) return true;
  optimum_ = find_optimum_(problem_.to_raw(theta));
  if (!delta_rule_) return true;
  delta_rule_.reset();
  set_delta(optimum_->delta);
  return false;
}

bool Referee::zeros_settled(const Vector& theta) const {
  if (driver_.epochs() > 600) return true;  // where the solution is not unique, they never agree
  for (Index j = 0; j < std::ssize(optimum_->theta); ++j) {
    if (problem_.penalty.l1[j] > 0 && (theta[j] == 0) != (optimum_->theta[j] == 0)) return false;
  }
  return true;
}

void Referee::check(const Vector& theta, double objective) {
  if (!judging()) return;
  if (delta_rule_ || objective > allowance(0)) {
    if (!consult(theta)) return;
    const double tol = zeros_settled(theta) ? *tol_ : 1e-4 * *tol_;
    if (objective - optimum_->objective > baseline_.allowance(tol, optimum_->objective)) return;
    arrive();
  } else {
    driver_.finish(Outcome::converged);
  }
}

void Referee::observe(const Vector& theta, double objective, Progress progress) {
  if (!judging()) return;
  best_so_far_.push_back(best_so_far_.empty() ? objective
                                              : std::min(objective, best_so_far_.back()));
  const Index seen = std::ssize(best_so_far_);
  const auto gain_over = [&](Index epochs) {
    return seen > epochs ? best_so_far_[seen - 1 - epochs] - best_so_far_.back()
                         : std::numeric_limits<double>::infinity();
  };
  const Index window = std::max<Index>(4, seen / 4);
  const double gain_per_epoch = gain_over(window) / static_cast<double>(window);
  const bool stuck = gain_over(std::max<Index>(20, seen / 2)) <= 0;
  if (optimum_ || objective <= allowance(0) || gain_per_epoch <= 100 * allowance(objective)) {
    check(theta, objective);
  }
  if (best_so_far_.empty() || progress == Progress::steady) return;
  // The longer a loop has tried, the less it is held to: up to half a percent of the optimum, or
  // at an exact fit a billionth of the baseline.
  const double lenience = std::min(static_cast<double>(seen) / 200, 1.0);
  if (objective <= std::pow(lenience, 4) * 1e-3 * std::min(*tol_, 1e-6) * baseline_.objective &&
      consult(theta)) {
    driver_.finish(Outcome::converged);
  }
  if (!optimum_) return;
  const double near = std::min(5000 * lenience * *tol_, 0.005) * optimum_->objective;
  if (gain_per_epoch <= 10 * allowance(objective) && objective - optimum_->objective <= near &&
      (zeros_settled(theta) || stuck)) {
    arrive();
  } else if (stuck && progress == Progress::noise_floor) {
    driver_.finish(Outcome::stalled);
  }
}

}  // namespace gdcore
