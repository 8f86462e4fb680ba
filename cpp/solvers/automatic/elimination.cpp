#include "solvers/automatic/elimination.hpp"

#include "matrix/read_row.hpp"
#include "matrix/sparse_columns.hpp"

namespace gdcore {

std::shared_ptr<const LevelElimination> LevelElimination::find(const Problem& problem,
                                                               const Table& table, Index max_rest) {
  if (!table.shape().sparse) return nullptr;
  auto found = std::make_shared<LevelElimination>();
  found->transposed_ = table.matrix().transposed()->row_major(table.context());
  Indices rows;
  Vector values;
  Indices lengths(problem.columns());
  for (Index j = 0; j < problem.columns(); ++j) {
    read_row(*found->transposed_, j, rows, values);
    lengths[j] = std::ssize(rows);
  }
  // The rarest columns stand in the way of the fewest others.
  Indices order = indices_where(problem.columns(), [&](Index j) { return problem.metric[j] > 0; });
  std::ranges::sort(order, {}, [&](Index j) { return std::pair(lengths[j], j); });
  std::vector<bool> taken(table.shape().rows);
  for (const Index j : order) {
    read_row(*found->transposed_, j, rows, values);
    const bool apart = problem.moments->columns[j].zero_share > 0 &&
                       std::ranges::none_of(rows, [&](Index i) { return taken[i]; });
    (apart ? found->levels_ : found->rest_).push_back(j);
    if (std::ssize(found->rest_) > max_rest) return nullptr;
    for (Index k = 0; apart && k < std::ssize(rows); ++k) taken[rows[k]] = true;
  }
  if (found->levels_.empty()) return nullptr;
  std::ranges::sort(found->rest_);
  found->rest_rows_ =
      table.matrix().take_columns(found->rest_, table.context())->row_major(table.context());
  const Vector& shift = problem.centering.shift;
  for (const Index j : found->rest_) found->shift_.push_back(shift.empty() ? 0 : shift[j]);
  return found;
}

std::shared_ptr<const Matrix> LevelElimination::cross_products(const double* weights,
                                                               const Context& context) const {
  const Index width = std::ssize(rest_) + 1;
  Vector values;
  Indices indices;
  Indices starts(1);
  Indices rows;
  Vector factors;
  Vector sums(width);
  for (const Index j : levels_) {
    context.poll();
    read_row(*transposed_, j, rows, factors);
    for (Index k = 0; k < std::ssize(rows); ++k) factors[k] *= weights[rows[k]];
    rest_rows_->accumulate(Rows(rows), shift_.data(), factors.data(), sums.data());
    sums.back() = simd::sum(factors.data(), std::ssize(factors));
    for (Index column = 0; column < width; ++column) {
      if (sums[column] == 0) continue;
      indices.push_back(column);
      values.push_back(std::exchange(sums[column], 0));
    }
    starts.push_back(std::ssize(values));
  }
  return std::make_shared<SparseRows<double, Index>>(
      Compressed<double, Index>::own(std::move(values), std::move(indices), std::move(starts)),
      std::ssize(levels_), width);
}

}  // namespace gdcore
