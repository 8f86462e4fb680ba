// Views of NumPy and SciPy arrays. The Python layer has already settled their types and layout.
#include "bindings/bindings.hpp"
#include "matrix/dense_columns.hpp"
#include "matrix/row_view.hpp"
#include "matrix/sparse_columns.hpp"

namespace gdcore::bindings {
namespace {

Epsilons epsilons_of(const py::array& values) {
  return {.common = values.itemsize() == sizeof(float) ? std::numeric_limits<float>::epsilon() : 0};
}

// `axis` is the one whose stride need not be a single element.
template <template <class> class Layout, int axis>
BoundMatrix from_strided(const py::array& array) {
  return with_type<float, double>(array, [&]<class T>(const T* values) {
    return BoundMatrix{std::make_shared<Layout<T>>(borrow(values), array.shape(0), array.shape(1),
                                                   array.strides(axis) / Index{sizeof(T)}),
                       array, epsilons_of(array)};
  });
}

BoundMatrix from_column_list(const py::list& arrays) {
  const auto first = arrays[0].cast<py::array>();
  return with_type<float, double>(first, [&]<class T>(const T* /*values*/) {
    std::vector<Shared<T>> columns;
    for (const auto& array : arrays) {
      columns.push_back(borrow(static_cast<const T*>(array.cast<py::array>().data())));
    }
    return BoundMatrix{std::make_shared<DenseColumns<T>>(std::move(columns), first.size()), arrays,
                       epsilons_of(first)};
  });
}

// Returns nothing if the entries must first be sorted or summed.
std::optional<BoundMatrix> from_compressed(const py::array& values, const py::array& indices,
                                           const py::array& starts, std::pair<Index, Index> shape,
                                           bool by_rows, int threads) {
  const Index lines = by_rows ? shape.first : shape.second;
  const Index length = by_rows ? shape.second : shape.first;
  if (starts.size() != lines + 1) {
    throw std::invalid_argument("The sparse matrix is malformed: its indptr has the wrong length.");
  }
  const auto matrix = with_type<float, double>(values, [&]<class T>(const T* typed_values) {
    return with_type<std::int32_t, std::int64_t>(
        indices, [&]<class I>(const I* typed_indices) -> std::shared_ptr<const Matrix> {
          const Compressed<T, I> data{borrow(typed_values), borrow(typed_indices),
                                      borrow(static_cast<const I*>(starts.data()))};
          const Index entries = std::min(values.size(), indices.size());
          const ReleasedGil no_gil;
          const EntryOrder order = check_structure(typed_indices, data.starts.get(), lines, length,
                                                   entries, interruptible_context(threads));
          if (!(by_rows ? order.distinct : order.sorted)) return nullptr;
          if (by_rows) return std::make_shared<SparseRows<T, I>>(data, shape.first, shape.second);
          return std::make_shared<SparseColumns<T, I>>(data, shape.first, shape.second);
        });
  });
  if (!matrix) return std::nullopt;
  return BoundMatrix{matrix, py::make_tuple(values, indices, starts), epsilons_of(values)};
}

BoundMatrix view(const BoundMatrix& whole, const py::array_t<Index, py::array::c_style>& rows) {
  return {view_rows(whole.matrix, borrow(rows.data()), rows.size()),
          py::make_tuple(whole.owner, rows), whole.epsilons};
}

BoundMatrix with_epsilons(BoundMatrix bound, const Doubles& epsilons) {
  require_sizes(bound.matrix->columns(), epsilons);
  bound.epsilons.by_column = vector_of(epsilons);
  std::ranges::replace(bound.epsilons.by_column, std::numeric_limits<double>::epsilon(), 0);
  return bound;
}

}  // namespace

void bind_matrix(py::module_& module) {
  py::class_<BoundMatrix>(module, "Matrix", py::module_local())
      .def_static("from_rows", from_strided<DenseRows, 0>)
      .def_static("from_columns", from_strided<DenseColumns, 1>)
      .def_static("from_column_list", from_column_list)
      .def_static("from_compressed", from_compressed)
      .def("view", view)
      .def("with_epsilons", with_epsilons);
}

}  // namespace gdcore::bindings
