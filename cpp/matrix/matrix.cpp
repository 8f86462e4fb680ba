#include "matrix/matrix.hpp"

#include <limits>

namespace gdcore {

ColumnSums::ColumnSums(Index columns)
    : sum(columns),
      sum_of_squares(columns),
      zero_weight(columns),
      low(columns, std::numeric_limits<double>::infinity()),
      high(columns, -std::numeric_limits<double>::infinity()) {}

ColumnSums& ColumnSums::operator+=(const ColumnSums& other) {
  for (Index j = 0; j < std::ssize(sum); ++j) {
    sum[j] += other.sum[j];
    sum_of_squares[j] += other.sum_of_squares[j];
    zero_weight[j] += other.zero_weight[j];
    low[j] = std::min(low[j], other.low[j]);
    high[j] = std::max(high[j], other.high[j]);
  }
  return *this;
}

void Matrix::multiply_each(Rows rows, Index outputs, simd::Strided<const double> w,
                           simd::Strided<double> out) const {
  for (Index k = 0; k < outputs; ++k) multiply(rows, nullptr, w[k], out[k]);
}

void Matrix::accumulate_each(Rows rows, Index outputs, simd::Strided<const double> d,
                             simd::Strided<double> out) const {
  for (Index k = 0; k < outputs; ++k) accumulate(rows, nullptr, d[k], out[k]);
}

Indices Matrix::used_columns() const {
  return indices_where(columns_, [](Index /*j*/) { return true; });
}

}  // namespace gdcore
