// Solvers that recast a problem as a smaller or better conditioned one, and `solve` that.
#pragma once

#include "solvers/automatic/goal.hpp"

namespace gdcore {

// For L1: solves on the columns that look most promising, until no other wants to enter.
Solution solve_on_working_sets(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                               Driver& driver);

// Z·diag(metric)·Zᵀ without the intercept, from the Gram matrix of Xᵀ.
Symmetric row_products(const Problem& problem, const Vector& metric);

// For local data with more columns than rows and no L1: the solution lies in the span of the rows,
// so a square matrix with the same inner products between rows has the same predictions.
Solution solve_in_row_space(const Problem& problem, const Goal& goal, Driver& driver);

// For no penalty: drops redundant columns, and whitens the rest if they are nearly so.
Solution solve_on_independent_columns(const Problem& problem, Vector theta, bool warm,
                                      const Goal& goal, Driver& driver);

// The same for too many columns to factor: it drops those that are redundant among the densest.
Solution solve_on_independent_block(const Problem& problem, Vector theta, const Goal& goal,
                                    Driver& driver);

}  // namespace gdcore
