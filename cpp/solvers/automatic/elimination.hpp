// Columns that share no row, such as the levels of one factor, have a diagonal Hessian. Eliminating
// them leaves the Schur complement on the other columns, which may be few enough to factor.
#pragma once

#include "passes/table.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

class LevelElimination {
 public:
  // Null unless X is sparse, and has such columns and at most `max_rest` others.
  static std::shared_ptr<const LevelElimination> find(const Problem& problem, const Table& table,
                                                      Index max_rest);

  [[nodiscard]] const Indices& levels() const { return levels_; }
  [[nodiscard]] const Indices& rest() const { return rest_; }

  // The weighted products of the levels, one to a row, with the rest and then with 1.
  [[nodiscard]] std::shared_ptr<const Matrix> cross_products(const double* weights,
                                                             const Context& context) const;

 private:
  Indices levels_;
  Indices rest_;
  Vector shift_;  // of the rest
  std::shared_ptr<const RowMajorMatrix> transposed_;
  std::shared_ptr<const RowMajorMatrix> rest_rows_;
};

}  // namespace gdcore
