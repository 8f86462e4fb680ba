// Decides when a descent loop has converged. A slow loop looks just like a finished one, so once
// progress flattens, the referee measures the gap against an independent estimate of the optimum.
// It also keeps Huber's automatic δ up to date.
#pragma once

#include "solvers/driver.hpp"
#include "solvers/huber_delta.hpp"

namespace gdcore {

struct Optimum {
  double objective;
  double delta;
  bool shown;    // with evidence
  Vector theta;  // empty unless the loop must find the same zeros
};

class Referee {
 public:
  // `find_optimum` starts from a raw model. Without a `tol`, nothing ever converges.
  Referee(Problem& problem, Driver& driver, std::optional<double> tol,
          std::function<Optimum(const Vector&)> find_optimum);

  [[nodiscard]] bool judging() const { return tol_.has_value(); }
  [[nodiscard]] const Baseline& baseline() const { return baseline_; }
  [[nodiscard]] double allowance(double objective) const {
    return baseline_.allowance(tol_.value_or(0), objective);
  }

  // May replace the problem's loss, as may the two methods below.
  void follow_delta(const Vector& theta);

  // For a point that the loop believes to be optimal.
  void check(const Vector& theta, double objective);

  enum class Progress : std::uint8_t {
    steady,      // must reach the tolerance
    noisy,       // may stop on a plateau near the optimum
    noise_floor  // the same, and gets no further once it stops improving
  };
  // For the point that the loop would return after each epoch.
  void observe(const Vector& theta, double objective, Progress progress);

 private:
  void set_delta(double delta);
  // For a loop that has come close enough to `optimum_`.
  void arrive() { driver_.finish(optimum_->shown ? Outcome::converged : Outcome::stalled); }
  // Returns false if that changed δ, and with it the meaning of objectives seen so far.
  bool consult(const Vector& theta);

  [[nodiscard]] bool zeros_settled(const Vector& theta) const;

  Problem& problem_;
  Driver& driver_;
  std::optional<double> tol_;
  std::function<Optimum(const Vector&)> find_optimum_;
  Baseline baseline_;
  std::optional<DeltaRule> delta_rule_;
  int delta_changes_ = 0;
  std::optional<Optimum> optimum_;
  std::vector<double> best_so_far_;
};

}  // namespace gdcore
