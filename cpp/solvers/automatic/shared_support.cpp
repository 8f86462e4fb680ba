#include "solvers/automatic/shared_support.hpp"

#include <span>

#include "matrix/read_row.hpp"
#include "matrix/sparse_columns.hpp"

namespace gdcore {
namespace {

// Of a column's sum of squares. If the others leave more, conjugate gradients cope.
constexpr double faint_share = 1e-3;
// They leave no less even of a redundant column.
constexpr double redundant_share = 1e-24;
// Keeps the cost within that of a few dozen passes.
constexpr Index max_group_rank = 32;

}  // namespace

SharedSupportBasis::SharedSupportBasis(const Problem& problem, const Table& table,
                                       const Indices& whitened)
    : starts_(1) {
  const auto transposed = table.matrix().transposed()->row_major(table.context());
  Indices rows;
  Vector values;
  for (Index j = 0; j < problem.columns(); ++j) {
    read_row(*transposed, j, rows, values);
    for (Index k = 0; k < std::ssize(rows); ++k) {
      if (values[k] == 0) continue;
      rows_.push_back(rows[k]);
      values_.push_back(values[k]);
    }
    starts_.push_back(std::ssize(rows_));
  }
  const auto support = [&](Index j) {
    return std::span(rows_).subspan(starts_[j], starts_[j + 1] - starts_[j]);
  };
  Indices order = indices_where(
      problem.columns(), [&](Index j) { return problem.metric[j] > 0 && support(j).size() > 1; });
  // Flags come first, as they are exact.
  const auto flag = [&](Index j) { return problem.moments->columns[j].two_valued(); };
  std::ranges::sort(order, [&](Index a, Index b) {
    if (std::ranges::equal(support(a), support(b))) {
      return std::pair(!flag(a), a) < std::pair(!flag(b), b);
    }
    return std::ranges::lexicographical_compare(support(a), support(b));
  });
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](Index j) {
      return !std::ranges::equal(support(j), support(*first));
    });
    const auto is_whitened = [&](Index j) { return std::ranges::binary_search(whitened, j); };
    if (end - first > 1 && !std::all_of(first, end, is_whitened)) {
      orthogonalize(problem, {first, end});
    }
    first = end;
  }
  if (changes_.empty()) return;
  table_ = table.with_matrix(std::make_shared<SparseColumns<double, Index>>(
      Compressed<double, Index>::own(std::move(values_), std::move(rows_), std::move(starts_)),
      table.shape().rows, problem.columns()));
  problem_ = Problem::conditioned(*table_, problem.spec, nullptr);
}

void SharedSupportBasis::orthogonalize(const Problem& problem, const Indices& group) {
  struct Unit {
    Vector values;
    Vector amounts;  // of the columns in `kept`
  };
  std::vector<Unit> units;
  Indices kept;
  Vector noises;  // the sum of squares of their rounding errors
  for (const Index j : group) {
    problem.data->context().poll();
    Unit left{.values = {values_.begin() + starts_[j], values_.begin() + starts_[j + 1]},
              .amounts = Vector(max_group_rank + 1)};
    const ColumnMoments& column = problem.moments->columns[j];
    const double square = simd::dot(left.values, left.values);
    const double own_noise =
        square * std::max(column.noise() / column.mean_square(), redundant_share);
    for (int round = 0; round < 2; ++round) {
      for (const Unit& unit : units) {
        const double overlap = simd::dot(unit.values, left.values);
        simd::add_scaled(left.values, -overlap, unit.values);
        simd::add_scaled(left.amounts, -overlap, unit.amounts);
      }
    }
    const Index rank = std::ssize(kept);
    double noise = own_noise;
    for (Index k = 0; k < rank; ++k) noise += left.amounts[k] * left.amounts[k] * noises[k];
    const double remaining = simd::dot(left.values, left.values);
    if (remaining <= noise) continue;
    if (remaining < faint_share * square) {
      std::ranges::copy(left.values, values_.begin() + starts_[j]);
      changes_.push_back({.column = j, .others = kept, .amounts = left.amounts});
    }
    if (rank == max_group_rank) continue;
    left.amounts[rank] = 1;
    for (Vector* part : {&left.values, &left.amounts}) {
      for (double& value : *part) value /= std::sqrt(remaining);
    }
    units.push_back(std::move(left));
    kept.push_back(j);
    noises.push_back(own_noise);
  }
}

template <class Add>
Vector SharedSupportBasis::changed(Vector values, const Add& add) const {
  for (Index first = 0; first < problem_->size(); first += problem_->width()) {
    for (const auto& [column, others, amounts] : changes_) {
      for (Index k = 0; k < std::ssize(others); ++k) {
        add(values, first + column, first + others[k], amounts[k]);
      }
    }
  }
  return values;
}

Vector SharedSupportBasis::times(const Vector& theta) const {
  return changed(theta, [&](Vector& out, Index j, Index other, double amount) {
    out[other] += amount * theta[j];
  });
}

Vector SharedSupportBasis::transposed_times(const Vector& gradient) const {
  return changed(gradient, [&](Vector& out, Index j, Index other, double amount) {
    out[j] += amount * gradient[other];
  });
}

Vector SharedSupportBasis::diagonal_of(const Vector& diagonal) const {
  return changed(diagonal, [&](Vector& out, Index j, Index other, double amount) {
    out[j] += amount * amount * diagonal[other];
  });
}

}  // namespace gdcore
