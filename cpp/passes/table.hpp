// A Dataset in this process's memory.
#pragma once

#include <functional>

#include "matrix/gram_builder.hpp"
#include "passes/dataset.hpp"

namespace gdcore {

// A row's chance of being in a sample, from its weight and from the size of its derivatives.
struct DrawRates {
  Vector per_pull;  // for each output
  double per_weight = 0;

  static DrawRates for_sample(Index count, Vector pulls, double weight);
};

class Table final : public Dataset {
 public:
  // Null weights mean 1.
  Table(std::shared_ptr<const Matrix> matrix, Shared<double> target, Shared<double> weights,
        const Context& context, Epsilons epsilons = {});

  [[nodiscard]] const Shape& shape() const override { return shape_; }
  [[nodiscard]] const Context& context() const override { return context_; }
  [[nodiscard]] Vector typical_row() const override;
  [[nodiscard]] DataSums sum_columns(const Vector& reference) const override;
  [[nodiscard]] DataSums cross_products(const Centering& centering,
                                        bool with_columns) const override;
  [[nodiscard]] SymmetricOf<DoubleDouble> exact_cross_products(const Vector& shift) const override;
  [[nodiscard]] Evaluation evaluate(const Loss& loss, const Centering& centering,
                                    const Vector& theta, Want want,
                                    const HessianPlan* plan) const override;
  [[nodiscard]] Evaluation evaluate_constant(const Loss& loss, const Centering& centering,
                                             const Vector& intercepts) const override;
  [[nodiscard]] Vector hessian_times(const HessianAt& at, const Vector& vector) const override;
  [[nodiscard]] PartialGrams partial_hessians(const HessianAt& at,
                                              const Indices& block) const override;
  [[nodiscard]] double residual_quantile(const Centering& centering, const Vector& theta,
                                         Residual kind, double level) const override;
  [[nodiscard]] std::shared_ptr<Table> sample_rows(Index count, const Loss& loss,
                                                   const Centering& centering,
                                                   const Vector& intercepts) const override;
  [[nodiscard]] std::shared_ptr<Table> rows_near_fit(const Centering& centering,
                                                     const std::vector<Vector>& thetas,
                                                     double distance, Index most) const override;
  [[nodiscard]] std::shared_ptr<Table> take_columns(const Indices& columns) const override;
  [[nodiscard]] const Table* local() const override { return this; }

  // The two passes of `sample_rows`.
  [[nodiscard]] Totals sum_pulls(const Loss& loss, const Centering& centering,
                                 const Vector& intercepts) const;
  [[nodiscard]] std::shared_ptr<Table> draw_rows(const Loss& loss, const Centering& centering,
                                                 const Vector& intercepts, const DrawRates& rates,
                                                 Index seed) const;

  // What follows has a value per row, so it is only for solvers that hold all their rows.

  [[nodiscard]] const Matrix& matrix() const { return *matrix_; }
  [[nodiscard]] const double* target() const { return target_.get(); }
  [[nodiscard]] const double* weights() const { return weights_.get(); }

  [[nodiscard]] Indices counted_rows() const {
    return indices_where(shape_.rows, [&](Index i) { return !weights_ || weights()[i] > 0; });
  }

  // Z·θ for one output.
  [[nodiscard]] Vector multiply(const Centering& centering, const Vector& theta) const;
  [[nodiscard]] Vector residuals(const Centering& centering, const Vector& theta,
                                 Residual kind) const;
  // Zᵀ·d, for each of the outputs that follow one another in d.
  [[nodiscard]] Vector accumulate(const Centering& centering, const Vector& d,
                                  Index outputs = 1) const;
  // Σ metric[j]·z[i, j]² for each row.
  [[nodiscard]] Vector square_norms(const Centering& centering, const Vector& metric) const;

  // Writes the weights of some rows in a Hessian, output by output.
  using Weigh = std::function<void(Range, double*)>;
  [[nodiscard]] Weigh curvatures(const HessianAt& at) const;
  // `partial_hessians` for any such weights.
  [[nodiscard]] PartialGrams partial_grams(const Centering& centering, const Indices& block,
                                           Index outputs, const Weigh& weigh) const;

  [[nodiscard]] std::shared_ptr<Table> take_rows(const Indices& rows) const;
  // The same y and weights beside other columns.
  [[nodiscard]] std::shared_ptr<Table> with_matrix(std::shared_ptr<const Matrix> matrix,
                                                   Epsilons epsilons = {}) const;

 private:
  // `scratch` holds the targets if the centering changes them.
  LossRows loss_rows(const Centering& centering, Range block, const double* prediction,
                     Index stride, Vector& scratch) const;

  // Gets a block, its sums, and its derivatives with their stride.
  using ConstantBlockBody = std::function<void(Range, const LossSums&, const double*, Index)>;
  void for_constant_blocks(const Loss& loss, const Centering& centering, const Vector& intercepts,
                           Range rows, const ConstantBlockBody& body) const;

  std::shared_ptr<const Matrix> matrix_;
  Shared<double> target_;
  Shared<double> weights_;
  const Context& context_;
  Shape shape_;
  Epsilons epsilons_;
};

// The weighted cross products of Z.
Symmetric weighted_gram(const Matrix& matrix, const Centering& centering, const RowValues& values,
                        const Context& context);

// Chunks of whole blocks, for a pass that reads each row `reads` times and merges `merged` sums.
Chunks row_chunks(const Matrix& matrix, Index reads = 1, Index merged = 0);

}  // namespace gdcore
