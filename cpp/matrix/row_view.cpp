#include "matrix/row_view.hpp"

#include <array>
#include <cmath>
#include <stdexcept>

namespace gdcore {
namespace {

// Consecutive rows go straight to the matrix, and so do listed rows if it is row-major. Otherwise
// it works on the whole span of the rows, with those in between ignored or given weight zero.
class RowView final : public Matrix {
  using Factors = simd::Strided<const double>;
  using Outputs = simd::Strided<double>;

 public:
  RowView(std::shared_ptr<const Matrix> whole, Shared<Index> rows, Index count)
      : Matrix(count, whole->columns(),
               static_cast<Index>(whole->entries_per_row() * static_cast<double>(count)),
               whole->sparse()),
        whole_(std::move(whole)),
        rows_(std::move(rows)),
        takes_lists_(dynamic_cast<const RowMajorMatrix*>(whole_.get()) != nullptr) {}

  [[nodiscard]] Index block_rows() const override { return whole_->block_rows(); }

  void multiply(Rows rows, const double* shift, const double* w, double* out) const override {
    collect(rows, takes_lists_, 1, {out, 0},
            [&](Rows source, Outputs values) { whole_->multiply(source, shift, w, values[0]); });
  }

  void accumulate(Rows rows, const double* shift, const double* d, double* out) const override {
    distribute(rows, 1, {d, 0}, std::array{out}, 1,
               [&](const Matrix& matrix, Rows source, Factors values) {
                 matrix.accumulate(source, shift, values[0], out);
               });
  }

  void multiply_each(Rows rows, Index outputs, Factors w, Outputs out) const override {
    collect(rows, takes_lists_, outputs, out, [&](Rows source, Outputs values) {
      whole_->multiply_each(source, outputs, w, values);
    });
  }

  void accumulate_each(Rows rows, Index outputs, Factors d, Outputs out) const override {
    distribute(rows, outputs, d, out, outputs,
               [&](const Matrix& matrix, Rows source, Factors values) {
                 matrix.accumulate_each(source, outputs, values, out);
               });
  }

  void square_sums(Range rows, const double* center, const double* absent, const double* metric,
                   double* out) const override {
    collect(rows, false, 1, {out, 0}, [&](Rows source, Outputs values) {
      whole_->square_sums({source.first, source.count}, center, absent, metric, values[0]);
    });
  }

  void sum_columns(Rows rows, const double* weights, const double* reference,
                   ColumnSums& sums) const override {
    const std::array totals{sums.sum.data(), sums.sum_of_squares.data(), sums.zero_weight.data()};
    distribute(rows, 1, {weights, 0}, totals, std::ssize(totals),
               [&](const Matrix& matrix, Rows source, Factors values) {
                 matrix.sum_columns(source, values[0], reference, sums);
               });
  }

  void pack(Rows rows, const double* center, double* tile, Index stride) const override {
    Indices list;
    whole_->pack(translated(rows, list), center, tile, stride);
  }

  [[nodiscard]] simd::Backlog backlog(Range rows) const override {
    if (rows.end() > this->rows()) return {};
    const Range span = span_of(rows);
    return 2 * span.count <= 3 * rows.count ? whole_->backlog(span) : simd::Backlog{};
  }

  [[nodiscard]] std::shared_ptr<const Matrix> transposed() const override {
    return row_major(Context::serial())->transposed();
  }

  [[nodiscard]] std::shared_ptr<const Matrix> take_columns(const Indices& taken,
                                                           const Context& context) const override {
    return std::make_shared<RowView>(whole_->take_columns(taken, context), rows_, rows());
  }

  [[nodiscard]] Indices used_columns() const override { return whole_->used_columns(); }

  [[nodiscard]] std::shared_ptr<const RowMajorMatrix> take_rows(
      Rows rows, const Context& context) const override {
    Indices list;
    return whole_->take_rows(translated(rows, list), context);
  }

 private:
  [[nodiscard]] Index row(Index k) const { return rows_.get()[k]; }
  [[nodiscard]] Range span_of(Range rows) const {
    return {row(rows.first), row(rows.end() - 1) - row(rows.first) + 1};
  }

  // The same rows in the whole matrix. `list` holds them if it has to.
  Rows translated(Rows rows, Indices& list) const {
    if (rows.order != nullptr || rows.count == 0) {
      list.resize(rows.count);
      for (Index k = 0; k < rows.count; ++k) list[k] = row(rows[k]);
      return Rows(list);
    }
    const Range range{rows.first, rows.count};
    const Range span = span_of(range);
    Rows same = span.count == rows.count ? Rows(span) : Rows(range, rows_.get(), this->rows());
    same.read_twice = rows.read_twice;
    return same;
  }

  // Calls direct(rows of the whole), or else spanned(piece, its span) for pieces of short span.
  template <class Direct, class Spanned>
  void dispatch(Rows rows, bool lists, const Direct& direct, const Spanned& spanned) const {
    Indices unused;
    if (const Rows same = translated(rows, unused); lists || same.order == nullptr) {
      direct(same);
      return;
    }
    const Index* end = rows_.get() + rows.first + rows.count;
    for (const Index* first = rows_.get() + rows.first; first < end;) {
      const Index* next = std::lower_bound(first, end, *first + 2 * block_rows());
      const Range piece{first - rows_.get(), next - first};
      spanned(piece, span_of(piece));
      first = next;
    }
  }

  // For a kernel that writes a value per row and output.
  template <class Kernel>
  void collect(Rows rows, bool lists, Index outputs, Outputs out, const Kernel& kernel) const {
    dispatch(
        rows, lists, [&](Rows same) { kernel(same, out); },
        [&](Range piece, Range span) {
          Scratch<double> values(outputs * span.count);
          kernel(span, {values.data(), span.count});
          for (Index output = 0; output < outputs; ++output) {
            for (Index k = piece.first; k < piece.end(); ++k) {
              out[output][k - rows.first] = values[output * span.count + row(k) - span.first];
            }
          }
        });
  }

  // For a kernel that reads a factor per row and output, and adds to `count` arrays of `totals`,
  // each with an entry per column. Null factors are all 1.
  template <class Totals, class Kernel>
  void distribute(Rows rows, Index outputs, Factors factors, const Totals& totals, Index count,
                  const Kernel& kernel) const {
    dispatch(
        rows, takes_lists_, [&](Rows same) { kernel(*whole_, same, factors); },
        [&](Range piece, Range span) {
          Vector values(outputs * span.count);
          for (Index output = 0; output < outputs; ++output) {
            for (Index k = piece.first; k < piece.end(); ++k) {
              values[output * span.count + row(k) - span.first] =
                  factors.first == nullptr ? 1 : factors[output][k - rows.first];
            }
          }
          const auto on_span = [&] { kernel(*whole_, span, {values.data(), span.count}); };
          if (add_unless_nan(totals, count, on_span)) return;
          // 0·NaN is NaN, so the rows in between may be the cause. A copy leaves them out.
          kernel(*take_rows(piece, Context::serial()), Range{0, piece.count},
                 {advance_or_null(factors.first, piece.first - rows.first), factors.stride});
        });
  }

  // Calls `add`. If a total is then NaN, restores them all and returns false.
  template <class Totals, class Add>
  bool add_unless_nan(const Totals& totals, Index count, const Add& add) const {
    const Index width = columns();
    Scratch<double> before(count * width);
    for (Index k = 0; k < count; ++k) std::copy_n(totals[k], width, before.data() + k * width);
    add();
    Index nans = 0;
    for (Index k = 0; k < count; ++k) {
      nans += std::count_if(totals[k], totals[k] + width, [](double x) { return std::isnan(x); });
    }
    if (nans == 0) return true;
    for (Index k = 0; k < count; ++k) std::copy_n(before.data() + k * width, width, totals[k]);
    return false;
  }

  std::shared_ptr<const Matrix> whole_;
  Shared<Index> rows_;
  bool takes_lists_;
};

}  // namespace

std::shared_ptr<const Matrix> view_rows(std::shared_ptr<const Matrix> matrix, Shared<Index> rows,
                                        Index count) {
  const Index* first = rows.get();
  Index descents = 0;
  for (Index k = 1; k < count; ++k) descents += static_cast<Index>(first[k] <= first[k - 1]);
  if (count == 0 || descents > 0 || first[0] < 0 || first[count - 1] >= matrix->rows()) {
    throw std::invalid_argument("The rows of a view must ascend within the matrix.");
  }
  return std::make_shared<RowView>(std::move(matrix), std::move(rows), count);
}

}  // namespace gdcore
