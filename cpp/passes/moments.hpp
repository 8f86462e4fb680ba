// Weighted statistics of each column and of y.
#pragma once

#include "passes/dataset.hpp"

namespace gdcore {

// A column that no model can use. The Python layer knows its name.
struct UnusableColumn : std::runtime_error {
  UnusableColumn(Index column, const char* reason) : std::runtime_error(reason), column(column) {}
  Index column;  // one past the last for y
};

struct ColumnMoments {
  double mean;
  double variance;
  double low;
  double high;
  double zero_share;
  bool constant;  // up to rounding

  [[nodiscard]] double mean_square() const { return mean * mean + variance; }
};

struct Moments {
  Buffer<ColumnMoments> columns;
  ColumnMoments target;
  Symmetric products;  // of [X, 1, y] around the means; empty unless asked for
};

// Differences below this share of a value are put down to rounding.
constexpr double rounding_share = 32 * std::numeric_limits<double>::epsilon();

// The products come in the same pass, and only for dense data.
Moments compute_moments(const Dataset& data, bool with_products = false);

// Throws UnusableColumn for the first column that holds NaN or infinity, if there is one.
void require_finite(const Matrix& matrix, const Context& context);

}  // namespace gdcore
