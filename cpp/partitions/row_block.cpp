#include "partitions/row_block.hpp"

#include "matrix/dense_columns.hpp"
#include "matrix/sparse_columns.hpp"

namespace gdcore {

RowBlock RowBlock::of(const Table& table, bool count_only) {
  const Shape& shape = table.shape();
  RowBlock block{.rows = shape.rows, .entries = table.matrix().stored()};
  if (count_only || shape.rows == 0) return block;
  const auto matrix = table.matrix().row_major(table.context());
  block.values.reserve(block.entries);
  std::visit(
      [&](const auto& storage) {
        for (Index i = 0; i < shape.rows; ++i) {
          if constexpr (requires { storage.indices; }) {
            block.lengths.push_back(storage.starts[i + 1] - storage.starts[i]);
            for_entries(storage, storage.starts[i], storage.starts[i + 1], [&](Index j, double x) {
              block.indices.push_back(j);
              block.values.push_back(x);
            });
          } else {
            std::copy_n(storage.values + i * storage.stride, shape.columns,
                        std::back_inserter(block.values));
          }
        }
      },
      matrix->storage());
  block.target.assign(table.target(), table.target() + shape.rows);
  block.weights.assign(shape.rows, 1);
  if (table.weights() != nullptr) std::copy_n(table.weights(), shape.rows, block.weights.begin());
  return block;
}

RowBlock& RowBlock::operator+=(const RowBlock& other) {
  rows += other.rows;
  entries += other.entries;
  append(values, other.values);
  append(indices, other.indices);
  append(lengths, other.lengths);
  append(target, other.target);
  append(weights, other.weights);
  return *this;
}

std::shared_ptr<Table> RowBlock::into_table(Index columns, bool sparse, const Context& context) && {
  std::shared_ptr<const Matrix> matrix;
  if (sparse) {
    Indices starts(rows + 1);
    std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
    matrix = std::make_shared<SparseRows<double, Index>>(
        Compressed<double, Index>::own(std::move(values), std::move(indices), std::move(starts)),
        rows, columns);
  } else {
    matrix = std::make_shared<DenseRows<double>>(share(std::move(values)), rows, columns, columns);
  }
  return std::make_shared<Table>(std::move(matrix), share(std::move(target)),
                                 share(std::move(weights)), context);
}

}  // namespace gdcore
