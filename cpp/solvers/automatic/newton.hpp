// Proximal Newton for a smooth loss. On tall data the Hessian comes from a sample of the rows, and
// between such estimates BFGS updates keep it current, so an iteration costs about one pass.
#pragma once

#include "solvers/automatic/goal.hpp"
#include "solvers/automatic/quadratic.hpp"

namespace gdcore {

class Newton {
 public:
  // `curvature` is a guess at the rows' mean. `caution` is that of Loss::curvature, to start with.
  Newton(const Problem& problem, Driver& driver, double curvature, double caution);

  // How many rows estimate a Hessian well enough.
  static Index sample_size(const Shape& shape);
  // The cost of estimating and factoring a Hessian, in passes.
  static double refresh_cost(const Problem& problem, double rows);

  struct Target {
    std::function<double(const Point&)> wanted;
    std::function<double(const Point&)> required;
    Index most_steps;
    bool final = true;  // whether the coefficients matter too, and not just the objective
    bool evidence =
        false;  // whether a final gap counts only if the Hessian holds up to the optimum
  };
  // Returns whether the estimated gap fell to what is required.
  bool minimize(const Loss& loss, Vector theta, const Target& target);

  // The last point that was evaluated, and the best estimate of the optimum, which may be later.
  [[nodiscard]] const Point& point() const { return point_; }
  [[nodiscard]] const Vector& theta() const { return theta_; }

  // Models around the point that move a typical row's prediction by `distance`, and by more where
  // the data pins it down less.
  [[nodiscard]] std::vector<Vector> neighbours(double distance) const;

  // Whether coefficients kept moving although the objective did not: its infimum is at infinity.
  [[nodiscard]] bool drifting() const { return drifting_; }

 private:
  Point evaluate(const Loss& loss, Vector theta, bool with_hessian);
  void adopt_hessian(const Vector& theta);
  void restart(const Loss& loss, Vector theta);
  [[nodiscard]] bool on_trail(const Loss& loss) const;
  void resume(Expansion expansion);
  void leave_expansion();
  bool iterate(const Loss& loss, const Target& target);
  void distrust_sample();
  [[nodiscard]] bool refresh_pays(bool going_badly) const;
  // Takes a step and keeps the Hessian current. Returns false if there is no way on.
  bool advance(const Loss& loss, const QuadraticStep& step, double gap, bool enough, bool checked);
  [[nodiscard]] double mean_curvature() const;
  [[nodiscard]] double largest_change(const Vector& direction) const;
  [[nodiscard]] double reach(Vector move) const;
  [[nodiscard]] bool hessian_is_stale(const Vector& theta) const;
  [[nodiscard]] double loss_scale() const;
  [[nodiscard]] bool is_short(const Vector& direction, double allowance) const;

  const Problem& problem_;
  Driver& driver_;
  Vector spread_;
  HessianPlan plan_;
  double sample_rows_;
  Vector mean_scores_;  // of the sampler's rows for each output, as of the last Hessian
  Hessian pending_;
  Symmetric adopted_;  // without the penalty; kept only on a trail
  std::optional<QuadraticModel> model_;
  Vector hessian_theta_;
  Index hessian_epoch_ = 0;
  double hessian_caution_ = 0;
  double last_gap_ = 0;  // before the last step, or zero if that had to be shortened
  Point point_{};
  Vector theta_;
  bool backtracked_ = false;
  bool drifting_ = false;
};

}  // namespace gdcore
