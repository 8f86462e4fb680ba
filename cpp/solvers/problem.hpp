// The objective that every solver minimizes: mean loss of Z·θ, plus the penalty.
//
// θ stays in the units of X. Scaling a column is the same as scaling its penalty and the size of
// its steps, so it needs no arithmetic on the data.
#pragma once

#include "passes/moments.hpp"
#include "penalty/elastic_net.hpp"

namespace gdcore {

enum class Scale : std::uint8_t { none, automatic, standard, minmax };

struct ModelSpec {
  LossSpec loss;
  bool automatic_delta = false;
  double l1 = 0;
  double l2 = 0;
  Scale scale = Scale::automatic;
  bool fit_intercept = true;
  Index most_dense = 4096;  // coordinates for which a solver may form a square matrix
};

// θ and what one pass found out about it.
struct Point {
  Vector theta;
  Vector gradient;   // of `smooth`, less the L1 term
  double loss;       // the mean loss alone
  double objective;  // with the penalty
  double smooth;     // the same, if the loss has a stand-in, with that
  double slack;      // see LossSums
};

// A function of θ, by its expansion around one point.
struct Quadratic {
  Vector theta;
  double value;
  Vector gradient;
  Symmetric hessian;

  [[nodiscard]] Vector gradient_at(const Vector& point) const {
    Vector slope = hessian.times(simd::difference(point, theta));
    simd::add_scaled(slope, 1, gradient);
    return slope;
  }
};

// Vectors have an entry per coordinate of θ unless they say otherwise.
struct Problem {
  const Dataset* data;
  ModelSpec spec;
  std::shared_ptr<const Loss> loss;
  std::shared_ptr<const Moments> moments;  // null for textbook steps on unscaled data
  Centering centering;
  ElasticNet penalty;
  // 1 / (the user's scale)². Zero for a coordinate that stays at zero.
  Vector metric;
  // Added to the objective for the rows of a stream that are gone. Only Newton knows of it.
  const Quadratic* past = nullptr;

  // Centered as the user's scaler would, which textbook steps depend on.
  static Problem textbook(const Dataset& data, const ModelSpec& spec,
                          std::shared_ptr<const Moments> moments);
  // Centered on the means, whatever the scaler.
  static Problem conditioned(const Dataset& data, const ModelSpec& spec,
                             std::shared_ptr<const Moments> moments);

  // The same on `part`, which has only these columns.
  [[nodiscard]] Problem on_columns(const Dataset& part, const Indices& kept) const;

  [[nodiscard]] Index outputs() const { return loss->outputs(); }
  [[nodiscard]] Index columns() const { return data->shape().columns; }
  [[nodiscard]] Index width() const { return columns() + 1; }
  [[nodiscard]] Index size() const { return std::ssize(metric); }
  [[nodiscard]] bool least_squares() const { return spec.loss.name == "mse"; }
  // The cost of a gradient pass, in the units of Chunks::plan.
  [[nodiscard]] double pass_cost() const;

  // The mean square of each column of Z, or zero for a coordinate that stays at zero.
  [[nodiscard]] Vector spread() const;

  // 1 / spread for the columns, in the ratios of the user's scale so that steps from zero stay on
  // the exact fit of least norm, as far as rounding allows.
  [[nodiscard]] Vector least_norm_metric() const;
  [[nodiscard]] Vector intercepts(const Vector& theta) const;
  [[nodiscard]] Indices free_coordinates() const {
    return indices_where(size(), [&](Index j) { return metric[j] > 0; });
  }

  // Softmax ignores what all classes share. Subtracts that, for the columns from this one on.
  void remove_common_part(Vector& theta, Index first_column) const;

  void set_delta(double delta);

  [[nodiscard]] Point evaluate(Vector theta, Want want = Want::gradient) const {
    return evaluate(*loss, std::move(theta), want);
  }
  [[nodiscard]] Point evaluate(const Loss& stand_in, Vector theta, Want want) const;
  [[nodiscard]] Point point_from(Vector theta, Evaluation evaluation) const;

  // Between θ and the same model with its intercepts at the origin of X and y.
  [[nodiscard]] Vector to_raw(Vector theta) const;
  [[nodiscard]] Vector from_raw(Vector raw) const;
};

// The best model without coefficients, and the scale that it sets for tolerances.
struct Baseline {
  Vector theta;
  double objective;
  double rounding;  // differences in the objective below this are noise

  explicit Baseline(const Problem& problem);

  // How far above an optimum of this size a solver may stop.
  [[nodiscard]] double allowance(double tol, double optimum) const {
    return std::max(tol * std::max(optimum, 1e-12 * objective), rounding);
  }
};

}  // namespace gdcore
