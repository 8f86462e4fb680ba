#include "solvers/stream/held_columns.hpp"

#include <cstring>

#include "passes/used_columns.hpp"

namespace gdcore {
namespace {

// The records of some columns, side by side.
Vector gather_records(const ColumnRecords& known, const Indices& columns, Index length) {
  const Index count = std::ssize(columns);
  Indices starts(count);
  for (Index k = 0; k < count; ++k) starts[k] = known.slots[columns[k]] * length;
  const auto [least, most] = std::ranges::minmax(starts);
  if (least < 0 || most + length > std::ssize(known.values)) throw InconsistentStream();
  Vector records(count * length);
  for (Index k = 0; k < count; ++k) {
    simd::prefetch_span(&known.values[starts[std::min(k + 16, count - 1)]], length * 8);
    std::copy_n(&known.values[starts[k]], length, &records[k * length]);
  }
  return records;
}

ColumnMoments moments_in(const double* record) {
  ColumnMoments moments{};
  std::memcpy(static_cast<void*>(&moments), record, ColumnRecords::statistics * sizeof(double));
  return moments;
}

// Adds the earlier rows to the chunk's moments, and to the records. Returns Stream::absences.
Vector merge_records(Moments& moments, Vector& records, Index length) {
  const Index count = std::ssize(moments.columns);
  const double seen = moments_in(&records[count * length]).weight;
  const double chunk_weight = moments.target.weight;
  Vector absences(count);
  for (Index k = 0; k <= count; ++k) {
    ColumnMoments merged = moments_in(&records[k * length]);
    ColumnMoments& own = k < count ? moments.columns[k] : moments.target;
    if (k < count) absences[k] = 1 + (seen - merged.weight) / chunk_weight;
    merged += {.weight = seen - merged.weight,
               .mean = 0,
               .variance = 0,
               .low = 0,
               .high = 0,
               .zero_share = 1};
    own = merged += own;
    std::memcpy(&records[k * length], &own, ColumnRecords::statistics * sizeof(double));
  }
  return absences;
}

}  // namespace

HeldStep advance_held_columns(const Table& chunk, FitOptions options, const ColumnRecords& known,
                              Stream& stream) {
  const Index all_columns = chunk.shape().columns;
  const Index outputs = make_loss(options.model.loss)->outputs();
  const bool resumes = !known.intercepts.empty();
  if (std::ssize(known.slots) != all_columns + 1 ||
      (resumes && (std::ssize(known.intercepts) != outputs ||
                   std::ssize(known.coefficients) != outputs * all_columns))) {
    throw InconsistentStream();
  }
  const UsedColumns used(chunk);
  const Indices& columns = used.columns;
  Moments moments = used.naming_columns([&] { return compute_moments(*used.table); });
  const ColumnMoments target = moments.target;
  const Index length = ColumnRecords::statistics + outputs;
  const Index width = std::ssize(columns);
  Vector records = gather_records(known, columns, length);

  options.start.resize(resumes ? outputs * width : 0);
  stream.iterate.resize(options.start.size());
  for (Index output = 0; resumes && output < outputs; ++output) {
    for (Index k = 0, j = output * width; k < width; ++k, ++j) {
      const double* record = &records[k * length];
      options.start[j] = k + 1 < width ? known.coefficients[output * all_columns + columns[k]]
                                       : known.intercepts[output];
      const bool met = moments_in(record).weight > 0;
      stream.iterate[j] = met ? record[ColumnRecords::statistics + output] : options.start[j];
    }
  }
  stream.absences = merge_records(moments, records, length);
  moments.rows_at_hand = false;
  options.moments = std::make_shared<Moments>(std::move(moments));

  FitResult result = advance(*used.table, options, stream);
  for (Index output = 0; output < outputs; ++output) {
    for (Index k = 0; k < width; ++k) {
      records[k * length + ColumnRecords::statistics + output] = stream.iterate[output * width + k];
    }
  }
  stream.iterate.clear();
  return {.columns = columns,
          .records = std::move(records),
          .target = target,
          .result = std::move(result)};
}

}  // namespace gdcore
