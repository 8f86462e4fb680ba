// Moments, and the scalers' passes.
#include <span>

#include "bindings/bindings.hpp"
#include "passes/rescale.hpp"
#include "solvers/stream/stream.hpp"

namespace gdcore::bindings {
namespace {

// The columns of the first array, as in `gdcore._moments`.
constexpr std::array statistics{&ColumnMoments::weight,   &ColumnMoments::mean,
                                &ColumnMoments::variance, &ColumnMoments::low,
                                &ColumnMoments::high,     &ColumnMoments::zero_share,
                                &ColumnMoments::epsilon};

MomentArrays arrays_of(const Moments& moments) {
  const Index columns = std::ssize(moments.columns);
  Doubles table({std::ssize(statistics), columns + 1});
  double* out = table.mutable_data();
  for (const auto statistic : statistics) {
    out = std::ranges::transform(moments.columns, out, statistic).out;
    *out++ = moments.target.*statistic;
  }
  const Index size = moments.products.size();
  Doubles products({size, size});
  for (Index i = 0; i < size; ++i) {
    std::fill_n(products.mutable_data(i), i, 0.0);
    std::copy(moments.products[i] + i, moments.products[i] + size, products.mutable_data(i, i));
  }
  const SymmetricOf<DoubleDouble>& exact = moments.exact_products;
  Doubles halves({exact.size(), exact.size(), Index{2}});
  out = halves.mutable_data();
  for (Index i = 0; i < exact.size(); ++i) {
    for (Index j = 0; j < exact.size(); ++j) {
      *out++ = static_cast<double>(exact.at(i, j));
      *out++ = exact.at(i, j).low();
    }
  }
  return {table, products, halves};
}

MomentArrays measure(const Arrays& arrays, bool with_products, bool for_stream, int threads) {
  const Context context = interruptible_context(threads);
  const Table table = table_of(arrays, context);
  return arrays_of(without_gil([&] {
    return for_stream ? moments_for_stream(table, with_products)
                      : compute_moments(table, with_products);
  }));
}

MomentArrays merge(const std::vector<MomentArrays>& parts) {
  const Context context = interruptible_context(1);
  Moments total = moments_of(parts.at(0));
  for (std::size_t k = 1; k < parts.size(); ++k) {
    context.poll();
    total += moments_of(parts[k]);
  }
  context.poll();
  return arrays_of(total);
}

bool rescale_into(const BoundMatrix& bound, const Doubles& subtracted, const Doubles& divisor,
                  const Doubles& added, py::array& out, int threads) {
  const Matrix& matrix = *bound.matrix;
  require_sizes(matrix.columns(), subtracted, divisor, added);
  const Rescaling rescaling{subtracted.data(), divisor.data(), added.data()};
  void* values = out.mutable_data();
  const bool narrow = out.itemsize() == sizeof(float);
  const ReleasedGil no_gil;
  const Context context = interruptible_context(threads);
  return narrow ? rescale(matrix, rescaling, static_cast<float*>(values), context)
                : rescale(matrix, rescaling, static_cast<double*>(values), context);
}

Doubles weight_at_values(const BoundMatrix& bound, const std::optional<Doubles>& weights,
                         const Doubles& values, const Doubles& margins, int threads) {
  return array_of(without_gil([&] {
    return weight_at(*bound.matrix, data_of(weights), values.data(), margins.data(),
                     interruptible_context(threads));
  }));
}

}  // namespace

Moments moments_of(const MomentArrays& arrays) {
  const auto& [table, products, halves] = arrays;
  const Index width = std::max<Index>(table.shape(1), 1);
  // Streams that version 0.2 saved lack the last.
  const Index count =
      table.shape(0) < std::ssize(statistics) ? std::ssize(statistics) - 1 : std::ssize(statistics);
  require_sizes(count * width, table);
  Moments moments{.columns = Buffer<ColumnMoments>(width), .target = {}};
  const double* values = table.data();
  for (const auto statistic : std::span(statistics).first(count)) {
    for (ColumnMoments& column : moments.columns) column.*statistic = *values++;
  }
  moments.target = moments.columns.back();
  moments.columns.pop_back();
  if (products.size() == 0) return moments;
  require_sizes((width + 1) * (width + 1), products);
  moments.products = Symmetric(width + 1);
  for (Index i = 0; i <= width; ++i) {
    std::copy_n(products.data() + i * (width + 2), width + 1 - i, moments.products[i] + i);
  }
  if (halves.size() == 0) return moments;
  require_sizes(2 * products.size(), halves);
  moments.exact_products = SymmetricOf<DoubleDouble>(width + 1);
  values = halves.data();
  for (Index i = 0; i <= width; ++i) {
    for (Index j = 0; j <= width; ++j, values += 2) {
      moments.exact_products[i][j] = {values[0], values[1]};
    }
  }
  return moments;
}

void bind_statistics(py::module_& module) {
  module.def("moments", measure);
  module.def("merge_moments", merge);
  module.def("rescale", rescale_into);
  module.def("weight_at", weight_at_values);
}

}  // namespace gdcore::bindings
