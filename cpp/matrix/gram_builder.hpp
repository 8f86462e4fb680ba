// Sums weighted outer products of rows of Z, optionally with y as one more column.
#pragma once

#include "linalg/symmetric.hpp"
#include "matrix/centered.hpp"

namespace gdcore {

// Values for each of some rows. Any may be null.
struct RowValues {
  const double* weight = nullptr;
  const double* target = nullptr;
  const double* shift = nullptr;  // subtracted from the row's stored entries

  [[nodiscard]] RowValues from(Index k) const {
    return {advance_or_null(weight, k), advance_or_null(target, k), advance_or_null(shift, k)};
  }
};

class GramBuilder {
 public:
  GramBuilder(const Matrix& matrix, const Centering& centering, bool with_target);

  // The cost of adding a row, in the units of Chunks::plan.
  static double row_cost(Index columns, double entries_per_row, bool sparse);

  // How many rows to add at a time so that they are still in cache afterwards.
  [[nodiscard]] Index block_rows() const;

  void add(Rows rows, RowValues values);
  [[nodiscard]] Symmetric finish();

 private:
  void add_from(const Matrix& matrix, Rows rows, RowValues values);
  void add_entries(const RowMajorMatrix& matrix, Rows rows, RowValues values);
  void complete_rows(double* tile, Index count, RowValues values) const;
  void flush(simd::Backlog backlog);

  const Matrix& matrix_;
  const Centering& centering_;
  Symmetric sums_;
  bool by_entries_;  // rather than by dense tiles
  Index tile_rows_;
  Index filled_ = 0;
  Vector tile_;
};

}  // namespace gdcore
