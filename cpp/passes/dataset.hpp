// The passes over the data. Solvers that do not depend on the order of rows see nothing else, and
// each result merges across blocks of rows, so the rows need not all be in one place.
#pragma once

#include <memory>
#include <stdexcept>

#include "loss/loss.hpp"
#include "matrix/centered.hpp"

namespace gdcore {

class Table;

struct Shape {
  Index rows;
  Index columns;
  double row_cost;  // see Matrix::row_cost
  bool sparse;
  double weight;  // of all rows
};

// Sums over rows, not yet divided by their weight.
struct Evaluation {
  LossSums sums;
  Vector gradient;

  Evaluation& operator+=(const Evaluation& other) {
    sums += other.sums;
    simd::add_scaled(gradient, 1, other.gradient);
    return *this;
  }
};

struct DataSums {
  ColumnSums columns;
  ColumnSums target;

  DataSums& operator+=(const DataSums& other) {
    columns += other.columns;
    target += other.target;
    return *this;
  }
};

enum class Want : std::uint8_t { value, gradient };
enum class Residual : std::uint8_t { signed_value, absolute_value };

class Dataset {
 public:
  virtual ~Dataset() = default;

  [[nodiscard]] virtual const Shape& shape() const = 0;
  [[nodiscard]] virtual const Context& context() const = 0;

  // A value near the middle of each column and then of y, found without a pass.
  [[nodiscard]] virtual Vector typical_row() const = 0;
  // Sums around `reference`, which is laid out like typical_row.
  [[nodiscard]] virtual DataSums sum_columns(const Vector& reference) const = 0;

  [[nodiscard]] virtual Evaluation evaluate(const Loss& loss, const Centering& centering,
                                            const Vector& theta, Want want) const = 0;
  // The same for a model that has only intercepts. It does not read X.
  [[nodiscard]] virtual Evaluation evaluate_constant(const Loss& loss, const Centering& centering,
                                                     const Vector& intercepts) const = 0;

  // Of y − prediction, with weights acting as repeats. An empty θ predicts zero.
  [[nodiscard]] virtual double residual_quantile(const Centering& centering, const Vector& theta,
                                                 Residual kind, double level) const = 0;
};

}  // namespace gdcore
