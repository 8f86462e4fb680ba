#include "passes/table.hpp"

#include "passes/predict.hpp"

namespace gdcore {

Chunks row_chunks(const Matrix& matrix, Index reads, Index merged) {
  return Chunks::plan(matrix.rows(), matrix.row_cost() * static_cast<double>(reads),
                      static_cast<double>(merged), matrix.block_rows());
}

Shape Shape::of(Index rows, Index columns, Index stored, bool sparse, double weight) {
  const double entries =
      static_cast<double>(stored) / static_cast<double>(std::max<Index>(rows, 1));
  return {.rows = rows,
          .columns = columns,
          .stored = stored,
          .row_cost = Matrix::row_cost(entries, sparse),
          .gram_row_cost = GramBuilder::row_cost(columns, entries, sparse),
          .sparse = sparse,
          .weight = weight};
}

Table::Table(std::shared_ptr<const Matrix> matrix, Shared<double> target, Shared<double> weights,
             const Context& context, Epsilons epsilons)
    : matrix_(std::move(matrix)),
      target_(std::move(target)),
      weights_(std::move(weights)),
      context_(context),
      shape_(Shape::of(matrix_->rows(), matrix_->columns(), matrix_->stored(), matrix_->sparse(),
                       weights_ ? simd::sum(weights_.get(), matrix_->rows())
                                : static_cast<double>(matrix_->rows()))),
      epsilons_(std::move(epsilons)) {}

LossRows Table::loss_rows(const Centering& centering, Range block, const double* prediction,
                          Index stride, Vector& scratch) const {
  const double* targets = target() + block.first;
  if (centering.target != 0) {
    scratch.resize(block.count);
    for (Index k = 0; k < block.count; ++k) scratch[k] = targets[k] - centering.target;
    targets = scratch.data();
  }
  return {.count = block.count,
          .stride = stride,
          .prediction = prediction,
          .target = targets,
          .weight = advance_or_null(weights(), block.first)};
}

Vector Table::multiply(const Centering& centering, const Vector& theta) const {
  Vector products(shape_.rows);
  predict(*matrix_, Predictor(*matrix_, centering, theta), context_, products.data());
  return products;
}

Vector Table::accumulate(const Centering& centering, const Vector& d, Index outputs) const {
  const Centered view(*matrix_, centering);
  const Index size = outputs * view.width();
  Totals total = parallel_sum(context_, row_chunks(*matrix_, outputs, size), [&](Range chunk) {
    Totals part(size);
    for_pieces(chunk, matrix_->block_rows_for(outputs), [&](Range block) {
      view.accumulate(block, outputs, {&d[block.first], shape_.rows}, part.data());
    });
    return part;
  });
  for (Index first = 0; first < size; first += view.width()) view.finish(&total[first]);
  return total;
}

Vector Table::square_norms(const Centering& centering, const Vector& metric) const {
  const Centered view(*matrix_, centering);
  const double offset = view.norm_offset(metric);
  Vector norms(shape_.rows);
  parallel_for(context_, row_chunks(*matrix_), [&](Range chunk) {
    for_pieces(chunk, matrix_->block_rows(),
               [&](Range block) { view.square_norms(block, metric, offset, &norms[block.first]); });
  });
  return norms;
}

}  // namespace gdcore
