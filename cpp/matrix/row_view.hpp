// Some rows of a matrix, without a copy: a fold.
#pragma once

#include "matrix/matrix.hpp"

namespace gdcore {

// Throws unless `rows` ascends strictly within the matrix.
std::shared_ptr<const Matrix> view_rows(std::shared_ptr<const Matrix> matrix, Shared<Index> rows,
                                        Index count);

}  // namespace gdcore
