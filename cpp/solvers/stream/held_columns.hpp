// A stream of wide sparse rows, such as hashed text. A call works on only the chunk's columns.
#pragma once

#include <span>

#include "solvers/stream/stream.hpp"

namespace gdcore {

// Each column that has been met has a record: its ColumnMoments as of the last chunk that held it,
// and then its iterate for each output. One more column stands for y and the intercepts.
struct ColumnRecords {
  static constexpr Index statistics = offsetof(ColumnMoments, epsilon) / sizeof(double);

  std::span<const std::int32_t> slots;  // the record of each column; record 0 is blank
  std::span<const double> values;
  // The last result, with a row for each output. Empty at first.
  std::span<const double> coefficients;
  std::span<const double> intercepts;
};

struct HeldStep {
  Indices columns;       // those of the chunk, and the one more
  Vector records;        // theirs after the chunk
  ColumnMoments target;  // of the chunk alone
  FitResult result;      // for these columns
};

HeldStep advance_held_columns(const Table& chunk, FitOptions options, const ColumnRecords& known,
                              Stream& stream);

}  // namespace gdcore
