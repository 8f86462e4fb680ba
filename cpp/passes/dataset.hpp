// The passes over the data. Solvers that do not depend on the order of rows see nothing else, and
// each result merges across blocks of rows, so the rows need not all be in one place.
#pragma once

#include <memory>
#include <stdexcept>

#include "linalg/symmetric.hpp"
#include "loss/loss.hpp"
#include "matrix/centered.hpp"

namespace gdcore {

class Table;

// The most entries that a solver may copy out of the rows, or bring together from partitions.
constexpr Index most_gathered = 16'777'216;  // 128 MB

struct Shape {
  Index rows;
  Index columns;
  Index stored;
  double row_cost;       // see Matrix::row_cost
  double gram_row_cost;  // see GramBuilder::row_cost
  bool sparse;
  double weight;  // of all rows

  static Shape of(Index rows, Index columns, Index stored, bool sparse, double weight);

  // Of so many columns. X may be a file larger than memory.
  [[nodiscard]] bool is_large_copy(Index count) const {
    return !sparse && rows * count > 4 * most_gathered;
  }
  // How many rows make `most_gathered` entries.
  [[nodiscard]] Index most_rows_gathered() const {
    return static_cast<Index>(static_cast<double>(most_gathered) / row_cost);
  }
};

// Which rows a Hessian is estimated from; see HessianSampler.
struct HessianPlan {
  double share = 1;         // of the rows, as expected
  Vector chance_per_score;  // for each output
  double chance_per_norm =
      0;               // whatever the curvature, or a column with little of it could go unseen
  Vector metric;       // for the norms of rows
  double caution = 0;  // see Loss::curvature
  Index seed = 0;

  [[nodiscard]] bool exact() const { return share >= 1; }
};

struct Hessian {
  Symmetric matrix;
  Index rows_used = 0;
};

// Sums over rows, not yet divided by their weight.
struct Evaluation {
  LossSums sums;
  Vector gradient;
  Hessian hessian{};

  Evaluation& operator+=(const Evaluation& other) {
    sums += other.sums;
    simd::add_scaled(gradient, 1, other.gradient);
    hessian.matrix += other.hessian.matrix;
    hessian.rows_used += other.hessian.rows_used;
    return *this;
  }
};

// Each column's ColumnMoments::epsilon.
struct Epsilons {
  double common = 0;
  Vector by_column;  // empty unless they differ

  double operator[](Index j) const { return by_column.empty() ? common : by_column[j]; }
};

struct DataSums {
  ColumnSums columns;
  ColumnSums target;
  Symmetric products;
  Epsilons epsilons;

  DataSums& operator+=(const DataSums& other) {
    columns += other.columns;
    target += other.target;
    products += other.products;
    return *this;
  }
};

// Some columns of [X − shift, 1] in a Gram matrix, and all of them with themselves and with 1.
struct PartialGram {
  ColumnSums columns;  // around the shift
  Symmetric block;
};

// One for each output.
struct PartialGrams : std::vector<PartialGram> {
  PartialGrams& operator+=(const PartialGrams& other) {
    for (std::size_t k = 0; k < size(); ++k) {
      (*this)[k].columns += other[k].columns;
      (*this)[k].block += other[k].block;
    }
    return *this;
  }
};

// Where a Hessian is taken. An empty θ will do for a loss of constant curvature.
struct HessianAt {
  const Loss& loss;
  const Centering& centering;
  const Vector& theta;
  double caution;  // see Loss::curvature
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

  // The weighted cross products of [Z, y], and if asked, for dense data, the column sums as well.
  [[nodiscard]] virtual DataSums cross_products(const Centering& centering,
                                                bool with_columns) const = 0;
  // The same in extended precision, for [X, 1, y] − shift.
  [[nodiscard]] virtual SymmetricOf<DoubleDouble> exact_cross_products(
      const Vector& shift) const = 0;

  // With a plan, the Hessian too.
  [[nodiscard]] virtual Evaluation evaluate(const Loss& loss, const Centering& centering,
                                            const Vector& theta, Want want,
                                            const HessianPlan* plan) const = 0;
  // The same for a model that has only intercepts. It does not read X.
  [[nodiscard]] virtual Evaluation evaluate_constant(const Loss& loss, const Centering& centering,
                                                     const Vector& intercepts) const = 0;

  // The Hessian of the summed loss, times a vector.
  [[nodiscard]] virtual Vector hessian_times(const HessianAt& at, const Vector& vector) const = 0;
  // The parts of each output's own Hessian that a preconditioner needs.
  [[nodiscard]] virtual PartialGrams partial_hessians(const HessianAt& at,
                                                      const Indices& block) const = 0;

  // Of y − prediction, with weights acting as repeats. An empty θ predicts zero.
  [[nodiscard]] virtual double residual_quantile(const Centering& centering, const Vector& theta,
                                                 Residual kind, double level) const = 0;

  // About `count` rows, weighted to stand for all. Rows that pull hard on a model with only these
  // intercepts, such as those of a rare class, are drawn more often.
  [[nodiscard]] virtual std::shared_ptr<Table> sample_rows(Index count, const Loss& loss,
                                                           const Centering& centering,
                                                           const Vector& intercepts) const = 0;
  // The rows of positive weight whose residual comes within `distance` of zero somewhere between
  // these models, or null if there are over `most`, or too many to gather.
  [[nodiscard]] virtual std::shared_ptr<Table> rows_near_fit(const Centering& centering,
                                                             const std::vector<Vector>& thetas,
                                                             double distance, Index most) const = 0;
  // Null if they are too large to gather. For partitions, no columns mean all.
  [[nodiscard]] virtual std::shared_ptr<Table> take_columns(const Indices& columns) const = 0;

  // Null if the rows are not all in this process.
  [[nodiscard]] virtual const Table* local() const = 0;
};

}  // namespace gdcore
