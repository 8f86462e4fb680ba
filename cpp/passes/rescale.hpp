// What the scalers do to each entry of X.
#pragma once

#include "matrix/matrix.hpp"

namespace gdcore {

// x ↦ (x − subtracted) / divisor + added, with a value for each column.
struct Rescaling {
  const double* subtracted;
  const double* divisor;
  const double* added;
};

// Writes rows in C order, which may overwrite X itself. Returns whether all values were finite.
template <class T>
bool rescale(const Matrix& matrix, Rescaling rescaling, T* out, const Context& context);

// For each column, the weight of the rows within `margins` of `values`. Null weights mean 1.
Vector weight_at(const Matrix& matrix, const double* weights, const double* values,
                 const double* margins, const Context& context);

}  // namespace gdcore
