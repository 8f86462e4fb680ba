#include "passes/moments.hpp"

#include "matrix/dense_columns.hpp"
#include "passes/table.hpp"

namespace gdcore {
namespace {

constexpr const char* not_finite = "not finite";
constexpr const char* out_of_range = "out of range";

ColumnMoments moments_of(const ColumnSums& sums, Index j, double reference, double weight,
                         double epsilon = 0) {
  const double offset = sums.sum[j] / weight;
  ColumnMoments column{.weight = weight,
                       .mean = std::clamp(reference + offset, sums.low[j], sums.high[j]),
                       .variance = std::max(sums.sum_of_squares[j] / weight - offset * offset, 0.0),
                       .low = sums.low[j],
                       .high = sums.high[j],
                       .zero_share = sums.zero_weight[j] / weight,
                       .epsilon = epsilon};
  if (column.constant()) column.variance = 0;
  return column;
}

// Squares of the values must fit a double, with room for sums and products.
void require_usable(const ColumnSums& sums, Index j, Index reported) {
  if (!std::isfinite(sums.sum[j])) throw UnusableColumn(reported, not_finite);
  const double size = std::max(std::abs(sums.low[j]), std::abs(sums.high[j]));
  if (size > 1e100 || (size > 0 && size < 1e-100) || !std::isfinite(sums.sum_of_squares[j])) {
    throw UnusableColumn(reported, out_of_range);
  }
}

Moments moments_from(const DataSums& sums, const Vector& reference, const Shape& shape) {
  Moments moments{.columns = Buffer<ColumnMoments>(shape.columns), .target = {}};
  for (Index j = 0; j < shape.columns; ++j) {
    require_usable(sums.columns, j, j);
    moments.columns[j] = moments_of(sums.columns, j, reference[j], shape.weight, sums.epsilons[j]);
  }
  require_usable(sums.target, 0, shape.columns);
  moments.target = moments_of(sums.target, 0, reference.back(), shape.weight);
  return moments;
}

// Sums around a value far from the mean cancel. Moves such references, and says whether it did.
bool improve_reference(const Moments& moments, Vector& reference) {
  bool moved = false;
  for (Index j = 0; j < std::ssize(reference); ++j) {
    const auto& column = j < std::ssize(moments.columns) ? moments.columns[j] : moments.target;
    const double distance = column.mean - reference[j];
    if (!column.constant() && distance * distance > 1e3 * column.variance) {
      reference[j] = column.mean;
      moved = true;
    }
  }
  return moved;
}

}  // namespace

void require_resolved(const Moments& moments) {
  constexpr double least_fill = 1e12;
  constexpr double least_ratio = 1e11;
  for (Index j = 0; j < std::ssize(moments.columns); ++j) {
    const ColumnMoments& column = moments.columns[j];
    const auto [other, fill] = std::minmax(
        column.low, column.high, [](double a, double b) { return std::abs(a) < std::abs(b); });
    if (std::abs(fill) < std::max(least_fill, least_ratio * std::abs(other))) continue;
    // The moments see only two values, yet rows hold neither the fill nor zero.
    if (column.two_valued() && column.zero_share + column.mean / fill < 0.99) {
      throw UnusableColumn(j, "fill value");
    }
  }
}

bool ColumnMoments::two_valued() const {
  const double error_of_mean = rounding_share / 8 * std::max(-low, high);
  return interior() <= 1e-9 * variance + error_of_mean * (high - low);
}

// Rows that share an extreme value share its rounding error too. So a sentinel, which may hold most
// of the mean square, says nothing about the noise in the other rows.
double ColumnMoments::noise() const {
  const double computed = rounding_share * rounding_share * mean_square();
  if (epsilon == 0 || high == low) return computed;
  const double typical = std::min(std::abs(low), std::abs(high)) + interior() / (high - low);
  const double stored = stored_rounding();
  return std::max(computed, stored * stored * std::min(mean_square(), 100 * typical * typical));
}

ColumnMoments& ColumnMoments::operator+=(const ColumnMoments& other) {
  if (other.weight == 0) return *this;
  if (weight == 0) return *this = other;
  const double kept = weight / (weight + other.weight);
  const double added = other.weight / (weight + other.weight);
  const double distance = other.mean - mean;
  weight += other.weight;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  epsilon = std::max(epsilon, other.epsilon);
  mean = added < kept ? mean + added * distance : other.mean - kept * distance;
  variance =
      constant() ? 0 : kept * variance + added * (other.variance + kept * distance * distance);
  zero_share = kept * zero_share + added * other.zero_share;
  return *this;
}

Vector Moments::of_columns(double ColumnMoments::* statistic) const {
  Vector values(columns.size());
  std::ranges::transform(columns, values.begin(), statistic);
  return values;
}

Centering Moments::centering_at(Vector center, double target_center) const {
  Centering centering{
      .center = center, .shift = {}, .rest = std::move(center), .target = target_center};
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const ColumnMoments& column = columns[j];
    // A constant column's coefficient stays zero, so its digits do not matter.
    if ((column.low > 0 || column.high < 0) && !column.constant() &&
        column.far_from_zero(centering.center[j])) {
      centering.shift.resize(columns.size());
      std::swap(centering.shift[j], centering.rest[j]);
    }
  }
  return centering;
}

Moments& Moments::operator+=(Moments other) {
  const Index ones = std::ssize(columns);
  if (std::ssize(other.columns) != ones) throw std::invalid_argument("The columns do not match.");
  Vector own_move(ones + 2);
  Vector other_move(ones + 2);
  const auto merge = [&](ColumnMoments& own, const ColumnMoments& added, Index j) {
    const double before = own.mean;
    own += added;
    own_move[j] = own.mean - before;
    other_move[j] = own.mean - added.mean;
  };
  for (Index j = 0; j < ones; ++j) merge(columns[j], other.columns[j], j);
  merge(target, other.target, ones + 1);
  if (exact_products.size() > 0 && other.exact_products.size() > 0) {
    exact_products += other.exact_products;
  } else {
    exact_products = {};
  }
  if (products.size() == 0 || other.products.size() == 0) {
    products = {};
    return *this;
  }
  products.shift_columns(own_move, ones);
  other.products.shift_columns(other_move, ones);
  products += other.products;
  // The products know what rounding took from the means.
  for (Index j = 0; j < ones; ++j) {
    const double offset = products[j][ones] / columns[j].weight;
    if (!columns[j].constant()) {
      columns[j].variance = products[j][j] / columns[j].weight - offset * offset;
    }
  }
  return *this;
}

Vector Table::typical_row() const {
  const Index count = std::min<Index>(shape_.rows, 3);
  const Index width = shape_.columns + 1;
  Vector rows(3 * width);
  matrix_->pack(Range{0, count}, Vector(width).data(), rows.data(), width);
  for (Index k = 0; k < count; ++k) rows[k * width + shape_.columns] = target()[k];
  for (Index j = 0; count == 3 && j < width; ++j) {
    const auto [low, high] = std::minmax(rows[width + j], rows[2 * width + j]);
    rows[j] = simd::clip(rows[j], low, high);
  }
  return {rows.begin(), rows.begin() + width};
}

DataSums Table::sum_columns(const Vector& reference) const {
  const DenseColumns<double> target_column({target_}, shape_.rows);
  const Index merged = 16 * shape_.columns;
  return parallel_sum(context_, row_chunks(*matrix_, 1, merged), [&](Range chunk) {
    DataSums sums{
        .columns = ColumnSums(shape_.columns), .target = ColumnSums(1), .epsilons = epsilons_};
    const double* chunk_weights = advance_or_null(weights(), chunk.first);
    matrix_->sum_columns(chunk, chunk_weights, reference.data(), sums.columns);
    target_column.sum_columns(chunk, chunk_weights, &reference.back(), sums.target);
    return sums;
  });
}

Moments compute_moments(const Dataset& data, bool with_products) {
  const Index columns = data.shape().columns;
  const bool in_one_pass = with_products && !data.shape().sparse;
  Vector reference = data.typical_row();
  for (int attempt = 1;; ++attempt) {
    const auto around_reference = [&] {
      return Centering{.center = {reference.begin(), reference.end() - 1},
                       .target = reference.back()};
    };
    DataSums sums =
        in_one_pass ? data.cross_products(around_reference(), true) : data.sum_columns(reference);
    Moments moments = moments_from(sums, reference, data.shape());
    if (attempt < 8 && improve_reference(moments, reference)) continue;
    if (in_one_pass) {
      Vector to_means(columns + 2);
      for (Index j = 0; j < columns; ++j) to_means[j] = moments.columns[j].mean - reference[j];
      to_means.back() = moments.target.mean - reference.back();
      sums.products.shift_columns(to_means, columns);
      moments.products = std::move(sums.products);
    } else if (with_products) {
      moments.products = products_around_means(data, moments);
    }
    return moments;
  }
}

Symmetric products_around_means(const Dataset& data, const Moments& moments) {
  const Centering centering =
      moments.centering_at(moments.of_columns(&ColumnMoments::mean), moments.target.mean);
  return data.cross_products(centering, false).products;
}

void require_finite(const Matrix& matrix, const Context& context) {
  const Table table(matrix.shared_from_this(), nullptr, nullptr, context);
  // Zero times a value is zero, unless the value is not finite.
  const Vector products =
      table.accumulate(Centering::none(matrix.columns()), Vector(matrix.rows()));
  for (Index j = 0; j < matrix.columns(); ++j) {
    if (std::isnan(products[j])) throw UnusableColumn(j, not_finite);
  }
}

}  // namespace gdcore
