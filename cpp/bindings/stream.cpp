// partial_fit. Python keeps the stream between calls, as a dict of numbers and arrays.
#include <bit>

#include "bindings/bindings.hpp"
#include "solvers/stream/held_columns.hpp"

namespace gdcore::bindings {
namespace {

template <class Body>
void for_stream_fields(Stream& stream, const Body& body) {
  body("calls", stream.calls);
  body("rows", stream.rows);
  body("mean_loss", stream.mean_loss);
  body("residual_size", stream.residual_size);
  body("rate_factor", stream.rate_factor);
  body("ordered", stream.ordered);
  body("prior_weight", stream.prior_weight);
  body("prior", stream.prior);
  body("iterate", stream.iterate);
  body("last_move", stream.last_move);
  body("past_weight", stream.past_weight);
  body("past_center", stream.past_center);
  body("past_gradient", stream.past_gradient);
  body("past_hessian", stream.past_hessian);
}

Stream stream_of(const py::dict& state) {
  Stream stream;
  for_stream_fields(stream, [&]<class T>(const char* name, T& value) {
    if (!state.contains(name)) return;
    if constexpr (std::is_same_v<T, Vector>) {
      value = vector_of(state[name].cast<Doubles>());
    } else {
      value = state[name].cast<T>();
    }
  });
  return stream;
}

py::dict changes_to(const py::dict& state, Stream stream) {
  const py::dict next;
  for_stream_fields(stream, [&]<class T>(const char* name, T& value) {
    if constexpr (std::is_same_v<T, Vector>) {
      if (!value.empty() || state.contains(name)) next[name] = array_of(std::move(value));
    } else {
      next[name] = value;
    }
  });
  return next;
}

py::tuple advance_stream(const Arrays& chunk, const py::handle& settings,
                         const MomentArrays& moments, const Doubles& start, const py::dict& state,
                         int threads) {
  const Context context = interruptible_context(threads);
  const Table table = table_of(chunk, context);
  FitOptions options = options_of(settings);
  Moments all_rows = moments_of(moments);
  all_rows.rows_at_hand = false;
  options.moments = std::make_shared<Moments>(std::move(all_rows));
  options.start = vector_of(start);
  Stream stream = stream_of(state);
  FitResult result = without_gil([&] { return advance(table, options, stream); });
  return py::make_tuple(tuple_of(std::move(result)), changes_to(state, std::move(stream)));
}

using Slots = py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>;

py::tuple advance_held(const Arrays& chunk, const py::handle& settings,
                       const std::tuple<Slots, Doubles, Doubles, Doubles>& arrays,
                       const py::dict& state, int threads) {
  const Context context = interruptible_context(threads);
  const Table table = table_of(chunk, context);
  const FitOptions options = options_of(settings);
  const ColumnRecords known = std::apply(
      [](const auto&... array) { return ColumnRecords{std::span(array.data(), array.size())...}; },
      arrays);
  Stream stream = stream_of(state);
  HeldStep step = without_gil([&] { return advance_held_columns(table, options, known, stream); });
  const auto target = std::bit_cast<std::array<double, ColumnRecords::statistics + 1>>(step.target);
  return py::make_tuple(tuple_of(std::move(step.result)), changes_to(state, std::move(stream)),
                        py::array_t<Index>(std::ssize(step.columns), step.columns.data()),
                        array_of(std::move(step.records)),
                        Doubles(ColumnRecords::statistics, target.data()));
}

}  // namespace

void bind_stream(py::module_& module) {
  module.def("advance", advance_stream);
  module.def("advance_held_columns", advance_held);
  module.attr("most_newton_coordinates") = most_newton_coordinates;
}

}  // namespace gdcore::bindings
