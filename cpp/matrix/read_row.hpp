#pragma once

#include "matrix/matrix.hpp"

namespace gdcore {

// The stored entries of one row of a sparse matrix.
inline void read_row(const RowMajorMatrix& matrix, Index row, Indices& indices, Vector& values) {
  indices.clear();
  values.clear();
  std::visit(
      [&](const auto& storage) {
        if constexpr (requires { storage.indices; }) {
          indices.assign(storage.indices + storage.starts[row],
                         storage.indices + storage.starts[row + 1]);
          values.assign(storage.values + storage.starts[row],
                        storage.values + storage.starts[row + 1]);
        }
      },
      matrix.storage());
}

}  // namespace gdcore
