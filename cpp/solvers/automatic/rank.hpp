// Which columns are redundant. A combination c of the columns counts as zero if it is no larger
// than their rounding errors would make it: mean (Z·c)² ≤ Σ c[j]² · noise[j].
#pragma once

#include <span>

#include "linalg/cholesky.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

// Of the products of Z, with the L2 term. It passes over the columns that are redundant, or that
// the products' own precision cannot tell from that.
template <class Real>
CholeskyOf<Real> factor_by_rank(const Problem& problem, const SymmetricOf<Real>& products);

// With unit diagonal, by a few steps of inverse iteration.
double condition_number(const Symmetric& products, const Cholesky& factor);

// The combination that shows a column to be redundant, with 1 for that column.
template <class Real>
struct NullVectorOf {
  Index column;
  Buffer<Real> values;
};
using NullVector = NullVectorOf<double>;

template <class Real>
std::vector<NullVectorOf<Real>> null_vectors(const CholeskyOf<Real>& factor, Index width) {
  std::vector<NullVectorOf<Real>> nulls;
  for (Index position = 0; position < factor.size(); ++position) {
    if (factor.independent(position)) continue;
    nulls.push_back({factor.order()[position], factor.null_vector(position, width)});
  }
  return nulls;
}

// Squaring X hides the difference between redundant and nearly so. One pass over it shows whether
// all these combinations are zero.
bool are_null(const Problem& problem, const Symmetric& products, std::span<const NullVector> nulls);

// The span of the columns, to the precision of X itself. What the factor passed over is either
// redundant, or made orthogonal to the rest by Gram-Schmidt with passes over X.
class ColumnSpace {
 public:
  ColumnSpace(const Problem& problem, const Symmetric& products, Cholesky factor);
  explicit ColumnSpace(const Problem& problem);

  [[nodiscard]] const std::vector<NullVector>& nulls() const { return nulls_; }
  // Infinite if the factor could not hold all independent columns.
  [[nodiscard]] double condition() const { return faint_.empty() ? condition_ : HUGE_VAL; }

  // The inverse of the products, on the independent columns.
  [[nodiscard]] Vector solve(const Vector& right_side) const;
  // Combinations of the columns that are orthonormal. With an intercept, that comes first.
  [[nodiscard]] std::vector<Vector> basis(Index width) const;

 private:
  ColumnSpace(const Problem& problem, const Symmetric& products);
  void sort_out(const Problem& problem, const Symmetric& products,
                std::span<NullVector> candidates);
  void orthogonalize(const Problem& problem, const Symmetric& products, NullVector candidate);

  Cholesky factor_;
  double condition_;
  std::vector<Vector> faint_;
  std::vector<NullVector> nulls_;
};

// What standard errors need from the mean products of an unpenalized problem.
struct GramInverse {
  std::vector<Vector> basis;  // see ColumnSpace
  // For the raw model. Infinite where a coefficient depends on the choice among redundant columns.
  Vector diagonal;

  explicit GramInverse(const Problem& problem);
};

}  // namespace gdcore
