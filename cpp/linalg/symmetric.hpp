// A symmetric matrix, padded for the outer-product kernel. Only the upper triangle counts, unless
// `mirror` has been called since it last changed.
#pragma once

#include "linalg/double_double.hpp"
#include "simd/arrays.hpp"
#include "simd/lines.hpp"
#include "simd/outer_products.hpp"

namespace gdcore {

// An odd number of cache lines, so that the entries of a column do not share a cache set.
constexpr Index padded_stride(Index size) {
  return (ceil_div(size, simd::tile_multiple) / 2 * 2 + 1) * simd::tile_multiple;
}

template <class Real>
class SymmetricOf {
 public:
  SymmetricOf() : SymmetricOf(0) {}
  explicit SymmetricOf(Index size)
      : size_(size), stride_(padded_stride(size)), values_(padded_size() * stride_) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index padded_size() const { return round_up(size_, simd::tile_multiple); }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] Real* operator[](Index i) { return values_.data() + i * stride_; }
  [[nodiscard]] const Real* operator[](Index i) const { return values_.data() + i * stride_; }
  [[nodiscard]] Real at(Index i, Index j) const { return (*this)[std::min(i, j)][std::max(i, j)]; }

  SymmetricOf& operator+=(const SymmetricOf& other) {
    for (Index i = 0; i < size_; ++i) simd::add_scaled((*this)[i] + i, 1, other[i] + i, size_ - i);
    return *this;
  }

  void scale(Real factor) {
    for (Real& value : values_) value *= factor;
  }

  // += factor · (a·bᵀ + b·aᵀ) / 2
  void add_outer(Real factor, const Real* a, const Real* b) {
    for (Index i = 0; i < size_; ++i) {
      simd::add_scaled((*this)[i] + i, factor * a[i] * 0.5, b + i, size_ - i);
      simd::add_scaled((*this)[i] + i, factor * b[i] * 0.5, a + i, size_ - i);
    }
  }

  // For the cross products of columns, of which column `ones` is all 1: subtracts `amounts` from
  // the columns.
  void shift_columns(const Buffer<Real>& amounts, Index ones) {
    Buffer<Real> sums(size_);
    for (Index j = 0; j < size_; ++j) sums[j] = at(j, ones) - amounts[j] * at(ones, ones) * 0.5;
    add_outer(-2, amounts.data(), sums.data());
  }

  // With the leading rows and columns, if the vector is shorter.
  [[nodiscard]] Buffer<Real> times(const Buffer<Real>& vector) const {
    return part_times({0, std::ssize(vector)}, vector);
  }

  // What these rows of the upper triangle, and their mirror image, add to the product.
  [[nodiscard]] Buffer<Real> part_times(Range rows, const Buffer<Real>& vector) const {
    const Index size = std::ssize(vector);
    Buffer<Real> product(size);
    constexpr bool blocked = std::is_same_v<Real, double>;
    for_pieces(rows, simd::line_group, [&](Range block) {
      const Index end = blocked ? block.end() : size;
      for (Index i = block.first; i < block.end(); ++i) {
        product[i] += simd::dot((*this)[i] + i, &vector[i], end - i);
        simd::add_scaled(product.data() + i + 1, vector[i], (*this)[i] + i + 1, end - i - 1);
      }
      if constexpr (blocked) {
        const auto row_at = [&](Index k) { return (*this)[block.first + k] + end; };
        const simd::Lines lines{block.count, size - end, row_at,
                                simd::LinesAhead{simd::line_group * stride_ * 8}};
        simd::reduce_lines<true>(lines, simd::NoShift{}, vector.data() + end, &product[block.first],
                                 simd::itself);
        simd::combine_lines(lines, simd::NoShift{}, &vector[block.first], product.data() + end,
                            simd::itself);
      }
    });
    return product;
  }

  void mirror() {
    for_pieces({0, size_}, simd::tile_multiple, [&](Range rows) {
      for (Index j = rows.first; j < size_; ++j) {
        for (Index i = rows.first; i < std::min(rows.end(), j); ++i) (*this)[j][i] = (*this)[i][j];
      }
    });
  }

 private:
  Index size_;
  Index stride_;
  Buffer<Real> values_;
};

using Symmetric = SymmetricOf<double>;

}  // namespace gdcore
