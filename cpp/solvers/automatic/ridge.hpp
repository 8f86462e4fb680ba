// MSE under L2 alone. In scaled units the penalty is a shift of one matrix, the products between
// columns or between rows, so a path of penalties costs little more than one.
#pragma once

#include "solvers/problem.hpp"

namespace gdcore {

struct Ridge {
  Vector theta;  // empty if another solver has to find it
  double loss = 0;
};

// From Moments::products. The problem has the weakest of the strengths.
std::vector<Ridge> ridges_by_columns(const Problem& problem, const Vector& strengths);

// For local data with more columns than rows.
std::vector<Ridge> ridges_by_rows(const Problem& problem, const Vector& strengths);

// Whichever of the two suits a path, if any. The problem has the weakest of the strengths.
std::vector<Ridge> solve_ridge_path(const Problem& problem, const Vector& strengths);

}  // namespace gdcore
