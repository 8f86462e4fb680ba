// A Dataset in this process's memory.
#pragma once

#include "passes/dataset.hpp"

namespace gdcore {

class Table final : public Dataset {
 public:
  // Null weights mean 1.
  Table(std::shared_ptr<const Matrix> matrix, Shared<double> target, Shared<double> weights,
        const Context& context);

  [[nodiscard]] const Shape& shape() const override { return shape_; }
  [[nodiscard]] const Context& context() const override { return context_; }
  [[nodiscard]] Vector typical_row() const override;
  [[nodiscard]] DataSums sum_columns(const Vector& reference) const override;
  [[nodiscard]] Evaluation evaluate(const Loss& loss, const Centering& centering,
                                    const Vector& theta, Want want) const override;
  [[nodiscard]] Evaluation evaluate_constant(const Loss& loss, const Centering& centering,
                                             const Vector& intercepts) const override;
  [[nodiscard]] double residual_quantile(const Centering& centering, const Vector& theta,
                                         Residual kind, double level) const override;

  // What follows has a value per row, so it is only for solvers that hold all their rows.

  [[nodiscard]] const Matrix& matrix() const { return *matrix_; }
  [[nodiscard]] const double* target() const { return target_.get(); }
  [[nodiscard]] const double* weights() const { return weights_.get(); }

  // Z·θ for one output.
  [[nodiscard]] Vector multiply(const Centering& centering, const Vector& theta) const;
  // Zᵀ·d
  [[nodiscard]] Vector accumulate(const Centering& centering, const Vector& d) const;
  // Σ metric[j]·z[i, j]² for each row.
  [[nodiscard]] Vector square_norms(const Centering& centering, const Vector& metric) const;

  [[nodiscard]] std::shared_ptr<Table> take_rows(const Indices& rows) const;

 private:
  // The targets of a block less the centering's, in `scratch` if they differ from ours.
  const double* block_targets(const Centering& centering, Range block, Vector& scratch) const;

  std::shared_ptr<const Matrix> matrix_;
  Shared<double> target_;
  Shared<double> weights_;
  const Context& context_;
  Shape shape_;
};

// Chunks of whole blocks, for a pass that reads each row `reads` times and merges `merged` sums.
Chunks row_chunks(const Matrix& matrix, Index reads = 1, Index merged = 0);

}  // namespace gdcore
