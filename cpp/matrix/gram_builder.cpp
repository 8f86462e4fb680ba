#include "matrix/gram_builder.hpp"

namespace gdcore {
namespace {

constexpr Index most_tile_rows = 128;

double tile_cost(Index columns) {
  const auto width = static_cast<double>(columns + 8);
  return width * (1.5 + width / 28);
}

double entries_cost(double entries) { return 2 * (entries + 2) * (entries + 4); }

}  // namespace

double GramBuilder::row_cost(Index columns, double entries_per_row, bool sparse) {
  return sparse ? std::min(tile_cost(columns), entries_cost(entries_per_row)) : tile_cost(columns);
}

GramBuilder::GramBuilder(const Matrix& matrix, const Centering& centering, bool with_target)
    : matrix_(matrix),
      centering_(centering),
      sums_(matrix.columns() + (with_target ? 2 : 1)),
      by_entries_(matrix.sparse() &&
                  entries_cost(matrix.entries_per_row()) < tile_cost(matrix.columns())),
      // A narrow tile fits the L1 cache. A wide one must be deep, to pay for going over the sums.
      tile_rows_(sums_.size() > 160
                     ? 96
                     : std::clamp<Index>(4096 / sums_.stride() / 16 * 16, 32, most_tile_rows)),
      tile_(by_entries_ ? 0 : std::min(tile_rows_, matrix.rows()) * sums_.stride()) {}

Index GramBuilder::block_rows() const {
  return matrix_.sparse() ? matrix_.block_rows() : tile_rows_;
}

void GramBuilder::add(Rows rows, RowValues values) {
  if (rows.count == 0) return;
  if (matrix_.sparse() && dynamic_cast<const RowMajorMatrix*>(&matrix_) == nullptr) {
    add_from(*matrix_.take_rows(rows, Context::serial()), Range{0, rows.count}, values);
  } else {
    add_from(matrix_, rows, values);
  }
}

void GramBuilder::add_from(const Matrix& matrix, Rows rows, RowValues values) {
  if (by_entries_) {
    add_entries(static_cast<const RowMajorMatrix&>(matrix), rows, values);
    return;
  }
  const Index stride = sums_.stride();
  const Index capacity = std::ssize(tile_) / stride;
  for (Index done = 0; done < rows.count;) {
    const Range piece{done, std::min(rows.count - done, capacity - filled_)};
    matrix.pack(rows.piece(piece), centering_.center.data(), &tile_[filled_ * stride], stride);
    complete_rows(&tile_[filled_ * stride], piece.count, values.from(piece.first));
    filled_ += piece.count;
    done = piece.end();
    if (filled_ < capacity) break;
    flush(rows.order == nullptr ? matrix.backlog({rows.first + done, capacity}) : simd::Backlog{});
  }
}

// In separate loops, since a vector load must wait for a narrower store to the same place.
void GramBuilder::complete_rows(double* tile, Index count, RowValues values) const {
  const Index columns = matrix_.columns();
  const Index stride = sums_.stride();
  const Index padded = sums_.padded_size();
  for (Index k = 0; k < count; ++k) tile[k * stride + columns] = 1;
  for (Index k = 0; values.target != nullptr && k < count; ++k) {
    tile[k * stride + columns + 1] = values.target[k] - centering_.target;
  }
  for (Index k = 0; values.shift != nullptr && k < count; ++k) {
    std::for_each_n(tile + k * stride, columns,
                    [shift = values.shift[k]](double& value) { value -= shift; });
  }
  if (values.weight == nullptr) return;
  std::array<double, most_tile_rows> roots{};
  std::transform(values.weight, values.weight + count, roots.begin(),
                 [](double weight) { return std::sqrt(weight); });
  for (Index k = 0; k < count; ++k) {
    double* row = tile + k * stride;
    for (Index j = 0; j < padded; j += simd::lanes) {
      simd::store(row + j, simd::load(row + j) * simd::Vec(roots[k]));
    }
  }
}

void GramBuilder::flush(simd::Backlog backlog) {
  simd::add_outer_products({.values = tile_.data(), .rows = filled_, .stride = sums_.stride()},
                           {0, sums_.padded_size()}, sums_.padded_size(), 1, sums_[0],
                           sums_.stride(), backlog);
  filled_ = 0;
}

void GramBuilder::add_entries(const RowMajorMatrix& matrix, Rows rows, RowValues values) {
  const double* shift = data_or_null(centering_.shift);
  std::vector<std::pair<Index, double>> entries;
  std::visit(
      [&](const auto& storage) {
        if constexpr (requires { storage.indices; }) {
          for (Index k = 0; k < rows.count; ++k) {
            entries.clear();
            for (Index at = storage.starts[rows[k]]; at < storage.starts[rows[k] + 1]; ++at) {
              const Index j = storage.indices[at];
              const double removed = (shift == nullptr ? 0 : shift[j]) +
                                     (values.shift == nullptr ? 0 : values.shift[k]);
              entries.emplace_back(j, storage.values[at] - removed);
            }
            entries.emplace_back(matrix.columns(), 1);
            if (values.target != nullptr) {
              entries.emplace_back(matrix.columns() + 1, values.target[k] - centering_.target);
            }
            // Unsorted entries land on either side of the diagonal; `finish` folds them up.
            for (auto left = entries.begin(); left != entries.end(); ++left) {
              const double factor =
                  left->second * (values.weight == nullptr ? 1 : values.weight[k]);
              double* out = sums_[left->first];
              for (auto right = left; right != entries.end(); ++right) {
                out[right->first] += factor * right->second;
              }
            }
          }
        }
      },
      matrix.storage());
}

Symmetric GramBuilder::finish() {
  if (!by_entries_) {
    if (filled_ > 0) flush({});
    return std::move(sums_);
  }
  for_pieces({0, sums_.size()}, simd::tile_multiple, [&](Range rows) {
    for (Index j = rows.first; j < sums_.size(); ++j) {
      for (Index i = rows.first; i < std::min(rows.end(), j); ++i) sums_[i][j] += sums_[j][i];
    }
  });
  Vector rest = centering_.rest;
  rest.resize(sums_.size());
  sums_.shift_columns(rest, matrix_.columns());
  return std::move(sums_);
}

}  // namespace gdcore
