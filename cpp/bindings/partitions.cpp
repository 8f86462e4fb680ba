// Both ends of a pass over partitions. Python carries the messages.
#include "partitions/partitions.hpp"

#include "bindings/bindings.hpp"

namespace gdcore::bindings {
namespace {

py::bytes answer(std::string_view request, const Arrays& arrays, Index partition, int threads) {
  const Context context = interruptible_context(threads);
  const Table table = table_of(arrays, context);
  return without_gil([&] { return answer_request(request, table, partition); });
}

py::bytes merge_bytes(std::string_view request, const std::vector<std::string>& answers) {
  return without_gil([&] { return merge_answers(request, answers); });
}

}  // namespace

std::unique_ptr<Dataset> dataset_of(const py::handle& rows, const Context& context) {
  if (py::isinstance<py::tuple>(rows)) {
    return std::make_unique<Table>(table_of(rows.cast<Arrays>(), context));
  }
  const auto [count, columns] = field<std::pair<Index, Index>>(rows, "shape");
  const Shape shape = Shape::of(count, columns, field<Index>(rows, "stored"),
                                field<bool>(rows, "sparse"), field<double>(rows, "weight"));
  const auto exchange = [rows](const std::string& request, Reach reach) {
    const HeldGil gil;
    return call_python(rows.attr("exchange"), py::bytes(request), static_cast<int>(reach))
        .cast<std::vector<std::string>>();
  };
  return make_partitions(shape, exchange, context);
}

void bind_partitions(py::module_& module) {
  module.def("answer_request", answer);
  module.def("merge_answers", merge_bytes);
}

}  // namespace gdcore::bindings
