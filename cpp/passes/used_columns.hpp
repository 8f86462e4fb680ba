// Hashed features leave most columns empty, and everything that costs O(p) would pay for them.
#pragma once

#include "passes/moments.hpp"
#include "passes/table.hpp"

namespace gdcore {

struct UsedColumns {
  Indices columns;  // where those of `table` are in the whole, and then one for y or an intercept
  std::shared_ptr<Table> table;

  explicit UsedColumns(const Table& whole) : columns(whole.matrix().used_columns()) {
    if (columns.empty()) columns.push_back(0);
    table = whole.take_columns(columns);
    columns.push_back(whole.shape().columns);
  }

  // Runs work on `table`, whose complaints should name the columns of the whole.
  template <class Work>
  [[nodiscard]] auto naming_columns(const Work& work) const {
    try {
      return work();
    } catch (UnusableColumn& error) {
      error.column = columns[error.column];
      throw;
    }
  }
};

}  // namespace gdcore
