// X, whatever its storage, seen one block of rows at a time.
#pragma once

#include <memory>
#include <variant>

#include "runtime/parallel.hpp"
#include "simd/line_blocks.hpp"
#include "simd/outer_products.hpp"

namespace gdcore {

// Rows `first`, `first + 1`, ... of the matrix, or of the list `order` if there is one.
struct Rows {
  Index first;
  Index count;
  const Index* order = nullptr;
  Index listed = 0;         // the length of `order`; entries past these rows are prefetched
  bool read_twice = false;  // a multiplication and an accumulation share the prefetching

  // NOLINTNEXTLINE(google-explicit-constructor): a range of rows is the common case
  Rows(Range range) : first(range.first), count(range.count) {}
  Rows(Range range, const Index* order, Index listed)
      : first(range.first), count(range.count), order(order), listed(listed) {}
  explicit Rows(const Indices& list) : Rows({0, std::ssize(list)}, list.data(), std::ssize(list)) {}

  Index operator[](Index k) const { return order == nullptr ? first + k : order[first + k]; }
  [[nodiscard]] Rows piece(Range range) const {
    return {{first + range.first, range.count}, order, listed};
  }
};

// Weighted sums of each column's distance from a reference value, and its extremes. Rows of weight
// zero do not count.
struct ColumnSums {
  Vector sum;
  Vector sum_of_squares;
  Vector zero_weight;  // of the rows where the column is 0
  Vector low;
  Vector high;

  ColumnSums() = default;
  explicit ColumnSums(Index columns);
  ColumnSums& operator+=(const ColumnSums& other);
};

template <class T>
struct DenseStorage {
  const T* values;
  Index stride;
};

template <class T, class I>
struct CompressedStorage {
  const T* values;
  const I* indices;
  const I* starts;
};

using RowStorage =
    std::variant<DenseStorage<float>, DenseStorage<double>, CompressedStorage<float, std::int32_t>,
                 CompressedStorage<float, std::int64_t>, CompressedStorage<double, std::int32_t>,
                 CompressedStorage<double, std::int64_t>>;

class RowMajorMatrix;

// Where a method takes `shift`, it is null or is subtracted from the stored entries of each column.
// Only row-major matrices multiply, accumulate and sum over listed rows.
class Matrix : public std::enable_shared_from_this<Matrix> {
 public:
  Matrix(Index rows, Index columns, Index stored, bool sparse)
      : rows_(rows), columns_(columns), stored_(stored), sparse_(sparse) {}
  virtual ~Matrix() = default;

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] Index stored() const { return stored_; }
  [[nodiscard]] bool sparse() const { return sparse_; }

  [[nodiscard]] double entries_per_row() const {
    return static_cast<double>(stored_) / static_cast<double>(std::max<Index>(rows_, 1));
  }
  // The cost of reading a row, in the units of Chunks::plan.
  static double row_cost(double entries, bool sparse) { return 8 + (sparse ? 4 : 1) * entries; }
  [[nodiscard]] double row_cost() const { return row_cost(entries_per_row(), sparse_); }

  // How many rows stay in cache between two products.
  [[nodiscard]] virtual Index block_rows() const = 0;
  // Several outputs need more rows to make up for reading and writing their own arrays.
  [[nodiscard]] Index block_rows_for(Index outputs) const {
    return std::min(outputs > 2 ? std::max<Index>(block_rows(), 32) : block_rows(), rows_);
  }

  // out = X·w
  virtual void multiply(Rows rows, const double* shift, const double* w, double* out) const = 0;
  // out += Xᵀ·d
  virtual void accumulate(Rows rows, const double* shift, const double* d, double* out) const = 0;
  // The same two for several outputs and no shift. By default they take one at a time.
  virtual void multiply_each(Rows rows, Index outputs, simd::Strided<const double> w,
                             simd::Strided<double> out) const;
  virtual void accumulate_each(Rows rows, Index outputs, simd::Strided<const double> d,
                               simd::Strided<double> out) const;
  // out[i] = Σ metric[j]·(x[i, j] − center[j])² over stored entries, less metric[j]·absent[j]² for
  // each of them if the matrix is sparse.
  virtual void square_sums(Range rows, const double* center, const double* absent,
                           const double* metric, double* out) const = 0;

  // `weights` is null or belongs to these rows.
  virtual void sum_columns(Rows rows, const double* weights, const double* reference,
                           ColumnSums& sums) const = 0;

  // Writes row k, less `center`, to tile + k·stride.
  virtual void pack(Rows rows, const double* center, double* tile, Index stride) const = 0;
  // The memory that holds these rows, which may run past the last.
  [[nodiscard]] virtual simd::Backlog backlog(Range /*rows*/) const { return {}; }

  [[nodiscard]] virtual std::shared_ptr<const Matrix> transposed() const = 0;

  [[nodiscard]] virtual std::shared_ptr<const Matrix> take_columns(
      const Indices& columns, const Context& context) const = 0;
  // The columns that have a stored entry.
  [[nodiscard]] virtual Indices used_columns() const;

  // Copies, still sparse if this matrix is. `rows` is ascending.
  [[nodiscard]] virtual std::shared_ptr<const RowMajorMatrix> take_rows(
      Rows rows, const Context& context) const = 0;

  // This matrix if it is row-major, or else a copy.
  [[nodiscard]] virtual std::shared_ptr<const RowMajorMatrix> row_major(
      const Context& context) const {
    return take_rows(Range{0, rows_}, context);
  }

 private:
  Index rows_;
  Index columns_;
  Index stored_;
  bool sparse_;
};

class RowMajorMatrix : public Matrix {
 public:
  using Matrix::Matrix;

  // For the loops that take one row at a time, where a virtual call for each would cost too much.
  [[nodiscard]] virtual RowStorage storage() const = 0;

  [[nodiscard]] std::shared_ptr<const RowMajorMatrix> row_major(
      const Context& /*context*/) const final {
    return std::static_pointer_cast<const RowMajorMatrix>(shared_from_this());
  }
};

}  // namespace gdcore
