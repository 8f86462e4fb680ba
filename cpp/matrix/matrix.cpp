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

Indices Matrix::used_columns() const {
  return indices_where(columns_, [](Index /*j*/) { return true; });
}

}  // namespace gdcore
