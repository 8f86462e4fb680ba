// Rows on their way from the partitions to the solver.
#pragma once

#include "passes/table.hpp"

namespace gdcore {

struct RowBlock {
  Index rows = 0;
  Index entries = 0;
  // Row by row. All are empty if the rows were only counted, and the next two if they are dense.
  Vector values;
  Indices indices;
  Indices lengths;
  Vector target;
  Vector weights;

  static RowBlock of(const Table& table, bool count_only = false);

  RowBlock& operator+=(const RowBlock& other);

  [[nodiscard]] std::shared_ptr<Table> into_table(Index columns, bool sparse,
                                                  const Context& context) &&;
};

}  // namespace gdcore
