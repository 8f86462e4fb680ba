// What solvers know about a loss. It sees predictions and targets, never X.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "loss/kink.hpp"
#include "runtime/memory.hpp"

namespace gdcore {

// Some rows. Arrays with a value per output hold output k of row i at [k * stride + i].
struct LossRows {
  Index count;
  Index stride;
  const double* prediction;
  const double* target;
  const double* weight;  // null means 1
};

// Weighted sums over rows. The last two matter only while a smoothed loss stands in for a kink.
struct LossSums {
  double loss = 0;
  double surrogate = 0;  // the function that the derivatives belong to
  double slack = 0;      // the duality gap that remains at the surrogate's optimum

  LossSums& operator+=(const LossSums& other) {
    loss += other.loss;
    surrogate += other.surrogate;
    slack += other.slack;
    return *this;
  }
};

// Loss::evaluate's derivative and Loss::relax for one unweighted row, with the least delay.
class ScalarLoss {
 public:
  virtual ~ScalarLoss() = default;

  [[nodiscard]] virtual double derivative(double prediction, double target) const = 0;
  [[nodiscard]] virtual double relaxed(double prediction, double target, double leverage,
                                       double remembered) const = 0;
};

struct LossSpec {
  std::string name;
  double parameter = 0;  // Huber's delta, the quantile, or the number of classes
  double softness = 0;   // above 0 for a kinked loss that is rounded off to this greater softness
};

class Loss {
 public:
  virtual ~Loss() = default;

  // What `make_loss` made it from.
  [[nodiscard]] const LossSpec& spec() const { return spec_; }

  [[nodiscard]] virtual Index outputs() const = 0;
  // Whether it depends on prediction − target alone.
  [[nodiscard]] virtual bool of_residual() const = 0;
  // An upper bound on the second derivative; infinite at a sharp kink.
  [[nodiscard]] virtual double max_curvature() const = 0;
  // A guess at the mean second derivative of a model with this mean loss.
  [[nodiscard]] virtual double typical_curvature(double mean_loss) const = 0;
  [[nodiscard]] virtual std::optional<Kink> kink() const = 0;
  [[nodiscard]] bool sharp() const { return std::isinf(max_curvature()); }
  // The best constant prediction, from the mean derivative at zero. Not for a kinked loss.
  [[nodiscard]] virtual Vector best_constant(const Vector& mean_derivative) const = 0;

  // Also writes weight × derivative, unless `derivative` is null.
  virtual LossSums evaluate(const LossRows& rows, double* derivative) const = 0;

  // Writes weight × second derivative: first for each output with itself, and then, negated, for
  // each pair k < l. With `caution` from 0 to 1, a row on a straight part of the loss gets that
  // share of the curvature that would keep a step from overshooting it.
  virtual void curvature(const LossRows& rows, double caution, double* out) const = 0;

  // The same for each output with itself alone.
  virtual void own_curvature(const LossRows& rows, double caution, double* out) const {
    curvature(rows, caution, out);
  }
  // Multiplies each row's values, one for each output, by its matrix of those curvatures.
  virtual void apply_curvature(const LossRows& rows, double caution, double* values) const = 0;

  // An implicit step: replaces each remembered derivative by the derivative at the prediction that
  // the row has after moving by -leverage × (new - remembered). Writes weight × that change.
  virtual void relax(const LossRows& rows, const double* leverage, double* remembered,
                     double* change) const = 0;

  // Null unless there is one output.
  [[nodiscard]] virtual const ScalarLoss* scalar() const { return nullptr; }

 private:
  friend std::shared_ptr<const Loss> make_loss(const LossSpec& spec);
  LossSpec spec_;
};

std::shared_ptr<const Loss> make_loss(const LossSpec& spec);

// Squared error against zero in place of the target, which measures the size of Z·θ.
inline std::shared_ptr<const Loss> make_squared_prediction() {
  return make_loss({"squared prediction"});
}

}  // namespace gdcore
