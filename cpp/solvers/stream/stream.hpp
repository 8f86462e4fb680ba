// partial_fit: a model from chunks of rows that come once each.
#pragma once

#include "solvers/fit.hpp"

namespace gdcore {

constexpr Index most_newton_coordinates = 320;

// What is left of the earlier chunks, beside their moments. Models are raw, and may be empty.
struct Stream {
  double calls = 0;
  double rows = 0;
  double mean_loss = 0;      // mostly of recent rows
  double residual_size = 0;  // a running median
  double rate_factor = 1;    // of the adaptive schedule
  bool ordered = false;      // whether the rows have shown that they are not shuffled
  // A model from `fit` that the stream goes on from, and the weight of its rows.
  double prior_weight = 0;
  Vector prior;
  // Where the steps have got to. The result may be an average instead.
  Vector iterate;
  Vector last_move;
  // The summed loss of earlier rows, expanded around `iterate` with the columns centered as given.
  double past_weight = 0;
  Vector past_center;
  Vector past_gradient;
  Vector past_hessian;
  // If the chunk comes with only the columns that it holds: the weight of the rows since each was
  // last in a chunk, over this chunk's. Their penalty and their averaging catch up by this factor.
  Vector absences;
};

// The state may come from a file.
struct InconsistentStream : std::invalid_argument {
  InconsistentStream()
      : std::invalid_argument("The state of partial_fit does not match the model.") {}
};

// With products, also in extended precision if this chunk alone may need that.
Moments moments_for_stream(const Table& chunk, bool with_products);

// `options.moments` are those of all rows so far, and `options.start` is the last result.
FitResult advance(const Table& chunk, const FitOptions& options, Stream& stream);

}  // namespace gdcore
