// partial_fit. Python keeps the stream between calls, as a dict of numbers and arrays.
#include "solvers/stream/stream.hpp"

#include "bindings/bindings.hpp"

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
  body("absences", stream.absences);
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
  Stream stream;
  for_stream_fields(stream, [&]<class T>(const char* name, T& value) {
    if (!state.contains(name)) return;
    if constexpr (std::is_same_v<T, Vector>) {
      value = vector_of(state[name].cast<Doubles>());
    } else {
      value = state[name].cast<T>();
    }
  });
  FitResult result = without_gil([&] { return advance(table, options, stream); });
  const py::dict next;
  for_stream_fields(stream, [&]<class T>(const char* name, T& value) {
    if constexpr (std::is_same_v<T, Vector>) {
      if (!value.empty() || state.contains(name)) next[name] = array_of(std::move(value));
    } else {
      next[name] = value;
    }
  });
  return py::make_tuple(tuple_of(std::move(result)), next);
}

}  // namespace

void bind_stream(py::module_& module) {
  module.def("advance", advance_stream);
  module.attr("most_newton_coordinates") = most_newton_coordinates;
}

}  // namespace gdcore::bindings
