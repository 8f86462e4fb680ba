// What a solver can learn about a Hessian that is too large to form.
#include "passes/predict.hpp"
#include "passes/table.hpp"

namespace gdcore {

Vector Table::hessian_times(const HessianAt& at, const Vector& vector) const {
  const Predictor model(*matrix_, at.centering, at.theta);
  const Predictor along(*matrix_, at.centering, vector);
  const Index outputs = along.outputs();
  const Index size = std::ssize(vector);
  Totals total = parallel_sum(context_, row_chunks(*matrix_, outputs, size), [&](Range chunk) {
    const Index stride = std::min(matrix_->block_rows_for(outputs), chunk.count);
    Totals part(size);
    Vector prediction(outputs * stride);
    Vector change(outputs * stride);
    Vector scratch;
    for_pieces(chunk, stride, [&](Range block) {
      model(block, prediction.data(), stride);
      along(block, change.data(), stride);
      at.loss.apply_curvature(loss_rows(at.centering, block, prediction.data(), stride, scratch),
                              at.caution, change.data());
      along.view().accumulate(block, outputs, {change.data(), stride}, part.data());
    });
    return part;
  });
  for (Index first = 0; first < size; first += along.view().width()) {
    along.view().finish(&total[first]);
  }
  return total;
}

Table::Weigh Table::curvatures(const HessianAt& at) const {
  return [this, at](Range rows, double* curvature) {
    const Predictor model(*matrix_, at.centering, at.theta);
    const Index outputs = at.loss.outputs();
    Vector prediction(outputs * rows.count);
    for_pieces(rows, matrix_->block_rows_for(outputs), [&](Range piece) {
      model(piece, &prediction[piece.first - rows.first], rows.count);
    });
    Vector scratch;
    at.loss.own_curvature(loss_rows(at.centering, rows, prediction.data(), rows.count, scratch),
                          at.caution, curvature);
  };
}

PartialGrams Table::partial_hessians(const HessianAt& at, const Indices& block) const {
  return partial_grams(at.centering, block, at.loss.outputs(), curvatures(at));
}

PartialGrams Table::partial_grams(const Centering& centering, const Indices& block, Index outputs,
                                  const Weigh& weigh) const {
  const Index width = std::ssize(block);
  const auto columns = width == shape_.columns ? matrix_ : matrix_->take_columns(block, context_);
  Vector shift = centering.shift;
  shift.resize(shape_.columns);
  Centering shifted = Centering::none(width);
  std::ranges::transform(block, shifted.center.begin(), [&](Index j) { return shift[j]; });
  shifted.shift = shifted.center;

  const auto count = static_cast<double>(outputs);
  const double row_cost =
      shape_.row_cost + GramBuilder::row_cost(width, columns->entries_per_row(), shape_.sparse);
  const auto merged = static_cast<double>(width * width + 16 * shape_.columns);
  return parallel_sum(context_, Chunks::plan(shape_.rows, count * row_cost, count * merged),
                      [&](Range chunk) {
                        Vector weights(outputs * chunk.count);
                        weigh(chunk, weights.data());
                        PartialGrams grams;
                        for (const double* weight = weights.data(); std::ssize(grams) < outputs;
                             weight += chunk.count) {
                          ColumnSums sums(shape_.columns);
                          matrix_->sum_columns(chunk, weight, shift.data(), sums);
                          GramBuilder builder(*columns, shifted, false);
                          for_pieces(chunk, builder.block_rows(), [&](Range rows) {
                            context_.poll();
                            builder.add(rows, {.weight = weight + rows.first - chunk.first});
                          });
                          grams.push_back({.columns = std::move(sums), .block = builder.finish()});
                        }
                        return grams;
                      });
}

}  // namespace gdcore
