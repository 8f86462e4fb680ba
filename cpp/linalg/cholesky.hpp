// A = RᵀR for some rows and columns of a positive semi-definite matrix. An index that depends on
// those before it is passed over, and gets zero in solutions.
//
// LAPACK would do, but it has no extended precision, and its threads would fight OpenMP's.
#pragma once

#include "linalg/symmetric.hpp"
#include "simd/lines.hpp"

namespace gdcore {

template <class Real>
class CholeskyOf {
 public:
  using Values = Buffer<Real>;

  // Factors the indices in `order`, with each diagonal entry raised by `damping` times itself.
  // keeps(this factor, position, the share that is left of its diagonal entry) says whether an
  // index is independent, and may ask for its `null_vector`.
  template <class Keeps>
  CholeskyOf(const SymmetricOf<Real>& matrix, Indices order, double damping, const Keeps& keeps,
             const Context& context)
      : order_(std::move(order)), factor_(std::ssize(order_)), inverse_pivots_(order_.size()) {
    Vector diagonal(size());
    for (Index i = 0; i < size(); ++i) {
      for (Index j = i; j < size(); ++j) factor_[i][j] = matrix.at(order_[i], order_[j]);
      diagonal[i] = static_cast<double>(factor_[i][i]);
      factor_[i][i] += damping * diagonal[i];
    }
    for_pieces({0, size()}, blocked ? 48 : size(), [&](Range block) {
      for (Index i = block.first; i < block.end(); ++i) {
        if (i % 16 == 15) context.poll();
        subtract_rows_above(block.first, i);
        const double share = diagonal[i] > 0 ? static_cast<double>(factor_[i][i]) / diagonal[i] : 0;
        finish_row(i, share, keeps(*this, i, share));
      }
      if constexpr (blocked) update_rows_below(block, context);
    });
  }

  [[nodiscard]] Index size() const { return factor_.size(); }
  [[nodiscard]] const Indices& order() const { return order_; }
  [[nodiscard]] bool independent(Index position) const {
    return static_cast<double>(inverse_pivots_[position]) > 0;
  }
  [[nodiscard]] bool full_rank() const { return rank_ == size(); }
  // The least share of its diagonal entry that an independent index kept.
  [[nodiscard]] double least_pivot() const { return least_pivot_; }
  // Row `position` of R, from that position on.
  [[nodiscard]] const Real* row(Index position) const { return factor_[position] + position; }

  // Both vectors are indexed like the matrix; indices outside the order get zero.
  [[nodiscard]] Values solve(const Values& right_side) const {
    Values values(size());
    for (Index i = 0; i < size(); ++i) values[i] = right_side[order_[i]];
    for (Index i = 0; i < size(); ++i) {
      values[i] *= inverse_pivots_[i];
      simd::add_scaled(values.data() + i + 1, -values[i], row(i) + 1, size() - i - 1);
    }
    return back_substitute(std::move(values), std::ssize(right_side));
  }

  // R⁻¹ times values by position, as a vector of this length indexed like the matrix.
  [[nodiscard]] Values back_substitute(Values values, Index length) const {
    const Index count = std::ssize(values);
    Values solution(length);
    for (Index i = count - 1; i >= 0; --i) {
      values[i] = (values[i] - simd::dot(row(i) + 1, values.data() + i + 1, count - i - 1)) *
                  inverse_pivots_[i];
      solution[order_[i]] = values[i];
    }
    return solution;
  }

  // Passes over one more index, in O(size²): rotates its row into those below.
  void remove(Index position) {
    Real* spare = factor_[position];
    rank_ -= static_cast<Index>(independent(position));
    inverse_pivots_[position] = 0;
    for (Index i = position + 1; i < size(); ++i) {
      if (!independent(i)) continue;
      Real* kept = factor_[i];
      inverse_pivots_[i] = 1 / std::sqrt(kept[i] * kept[i] + spare[i] * spare[i]);
      const Real cosine = kept[i] * inverse_pivots_[i];
      const Real sine = spare[i] * inverse_pivots_[i];
      for (Index j = i; j < size(); ++j) {
        const Real before = kept[j];
        kept[j] = cosine * before + sine * spare[j];
        spare[j] = cosine * spare[j] - sine * before;
      }
    }
  }

  // The combination of a dependent index and those before it that the matrix sends to zero.
  [[nodiscard]] Values null_vector(Index position, Index length) const {
    Values column(position);
    for (Index i = 0; i < position; ++i) column[i] = -factor_[i][position];
    Values vector = back_substitute(std::move(column), length);
    vector[order_[position]] = 1;
    return vector;
  }

 private:
  static constexpr bool blocked = std::is_same_v<Real, double>;

  void subtract_rows_above(Index first, Index i) {
    if constexpr (blocked) {
      std::array<double, 48> factors{};
      for (Index k = first; k < i; ++k) factors[k - first] = -factor_[k][i];
      const auto row_at = [&](Index k) -> const double* { return factor_[first + k] + i; };
      simd::combine_lines(simd::Lines{i - first, size() - i, row_at, simd::StreamAhead<false>{0}},
                          simd::NoShift{}, factors.data(), factor_[i] + i, simd::itself);
    } else {
      for (Index k = first; k < i; ++k) {
        simd::add_scaled(factor_[i] + i, -factor_[k][i], factor_[k] + i, size() - i);
      }
    }
  }

  void finish_row(Index i, double share, bool kept) {
    using std::sqrt;
    if (kept) {
      inverse_pivots_[i] = Real(1) / sqrt(factor_[i][i]);
      least_pivot_ = std::min(least_pivot_, share);
      ++rank_;
    }
    const Real factor = inverse_pivots_[i];
    std::transform(row(i), row(i) + size() - i, factor_[i] + i,
                   [=](Real value) { return value * factor; });
  }

  void update_rows_below(Range block, const Context& context) {
    if (block.end() == size()) return;
    const Index below = factor_.padded_size() - block.end();
    const simd::Tile tile{
        .values = factor_[block.first], .rows = block.count, .stride = factor_.stride()};
    parallel_for(context, Chunks::plan(below, 2 * static_cast<double>(below)), [&](Range rows) {
      simd::add_outer_products(tile, {block.end() + rows.first, rows.count}, factor_.padded_size(),
                               -1, factor_[0], factor_.stride());
    });
  }

  Indices order_;
  SymmetricOf<Real> factor_;
  Values inverse_pivots_;
  Index rank_ = 0;
  double least_pivot_ = 1;
};

using Cholesky = CholeskyOf<double>;

constexpr auto pivot_floor(double least) {
  return
      [least](const auto& /*factor*/, Index /*position*/, double share) { return share > least; };
}

}  // namespace gdcore
