// Weighted statistics of each column and of y.
#pragma once

#include "passes/dataset.hpp"

namespace gdcore {

// A column that no model can use. The Python layer knows its name.
struct UnusableColumn : std::runtime_error {
  UnusableColumn(Index column, const char* reason) : std::runtime_error(reason), column(column) {}
  Index column;  // one past the last for y
};

// Differences below this share of a value are put down to rounding.
constexpr double rounding_share = 32 * std::numeric_limits<double>::epsilon();

struct ColumnMoments {
  double weight;
  double mean;
  double variance;
  double low;
  double high;
  double zero_share;
  double epsilon = 0;  // of the type that the user holds it in, if that is narrower than double

  // Whether it varies by no more than the rounding of its type.
  [[nodiscard]] bool constant() const {
    return high - low <= std::max(rounding_share / 8, 4 * stored_rounding()) * std::abs(high);
  }
  [[nodiscard]] bool two_valued() const;
  // A bound on the variance of its rounding errors.
  [[nodiscard]] double noise() const;
  [[nodiscard]] double mean_square() const { return mean * mean + variance; }
  // Whether subtracting this center from products, and not from each entry, would lose digits.
  [[nodiscard]] bool far_from_zero(double center) const { return center * center > 900 * variance; }

  ColumnMoments& operator+=(const ColumnMoments& other);

 private:
  // The relative error of a value. Single precision is computed in, but half precision only stored.
  // Whole numbers that the type holds exactly, such as years, have none.
  [[nodiscard]] double stored_rounding() const {
    const bool whole = epsilon > 0 && low > 1 && high * epsilon <= 2 && low == std::floor(low) &&
                       high == std::floor(high);
    if (whole) return 0;
    return epsilon * (epsilon > std::numeric_limits<float>::epsilon() ? 0.35 : 2);
  }
  // The mean of (x − low)·(high − x), which only values between the extremes add to.
  [[nodiscard]] double interior() const { return (mean - low) * (high - mean) - variance; }
};

struct Moments {
  Buffer<ColumnMoments> columns;
  ColumnMoments target;
  Symmetric products;  // of [X, 1, y] around the means; empty unless asked for
  // Of [X, 1, y] less a shift, in extended precision. Kept once found, for later penalties.
  mutable SymmetricOf<DoubleDouble> exact_products;
  mutable Vector exact_shift;  // empty for none, and only then do they merge
  // False in a stream, where the problem's data is only the last of the rows.
  bool rows_at_hand = true;

  [[nodiscard]] Vector of_columns(double ColumnMoments::* statistic) const;
  [[nodiscard]] Centering centering_at(Vector center, double target_center = 0) const;

  // Adds other rows. Both are moved to the common mean, since sums around any other point cancel.
  Moments& operator+=(Moments other);
};

// For dense data, the products come in the same pass.
Moments compute_moments(const Dataset& data, bool with_products = false);

// Moments::products, by a pass of their own.
Symmetric products_around_means(const Dataset& data, const Moments& moments);

// Throws UnusableColumn if a fill value such as 1e20 leaves a column's other values no digits.
void require_resolved(const Moments& moments);

// Throws UnusableColumn for the first column that holds NaN or infinity, if there is one.
void require_finite(const Matrix& matrix, const Context& context);

}  // namespace gdcore
