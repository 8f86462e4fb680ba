// Fitting and predicting.
#include "bindings/bindings.hpp"
#include "passes/predict.hpp"
#include "solvers/automatic/automatic.hpp"
#include "solvers/automatic/rank.hpp"
#include "solvers/fit.hpp"

namespace gdcore::bindings {
namespace {

// Enumerations arrive as their position.
template <class Enum>
Enum choice(const py::handle& options, const char* name) {
  return static_cast<Enum>(field<int>(options, name));
}

py::list fit_models(const py::handle& training, const py::handle& settings,
                    const std::vector<std::pair<double, double>>& penalties,
                    const std::optional<MomentArrays>& moments, const std::optional<Doubles>& start,
                    const std::optional<Arrays>& held_out, const py::object& progress,
                    int threads) {
  const Context context = interruptible_context(threads);
  const auto data = dataset_of(training, context);
  FitOptions options = options_of(settings);
  if (moments) options.moments = std::make_shared<Moments>(moments_of(*moments));
  if (start) options.start = vector_of(*start);
  const auto validation = held_out ? std::optional(table_of(*held_out, context)) : std::nullopt;
  if (validation) options.supervision.validation = &*validation;
  if (!progress.is_none()) {
    options.supervision.progress = [&](Index epoch, double loss) {
      const HeldGil gil;
      call_python(progress, epoch, loss);
    };
  }
  std::vector<Strengths> path;
  path.reserve(penalties.size());
  for (const auto& [l1, l2] : penalties) path.push_back({.l1 = l1, .l2 = l2});
  py::list results;
  for (FitResult& result : without_gil([&] { return fit(*data, options, path); })) {
    results.append(tuple_of(std::move(result)));
  }
  return results;
}

bool wants_products(const BoundMatrix& bound, const py::handle& settings, Index fits) {
  const Context context = Context::serial();
  const Table table(bound.matrix, nullptr, nullptr, context);
  return suits_least_squares(table.shape(), options_of(settings).model, fits);
}

py::tuple invert_gram(const Arrays& arrays, const MomentArrays& moments, bool fit_intercept,
                      int threads) {
  const Context context = interruptible_context(threads);
  const Table table = table_of(arrays, context);
  const Problem problem =
      Problem::conditioned(table, {.loss = {.name = "mse"}, .fit_intercept = fit_intercept},
                           std::make_shared<Moments>(moments_of(moments)));
  GramInverse inverse = without_gil([&] { return GramInverse(problem); });
  Vector basis;
  for (const Vector& unit : inverse.basis) append(basis, unit);
  return py::make_tuple(array_of(std::move(basis)), array_of(std::move(inverse.diagonal)));
}

Doubles predict_rows(const BoundMatrix& bound, const Doubles& coefficients,
                     const Doubles& intercepts, int kind, int threads) {
  const Matrix& matrix = *bound.matrix;
  const Index outputs = intercepts.size();
  if (coefficients.size() != outputs * matrix.columns()) {
    throw std::invalid_argument("coef_ and intercept_ do not match the columns of X.");
  }
  const Predictor predictor(matrix, coefficients.data(), vector_of(intercepts));
  const auto output = static_cast<Output>(kind);
  const Index width = output_width(outputs, output);
  std::vector<Index> shape{matrix.rows()};
  if (output == Output::scores_by_output) {
    shape.insert(shape.begin(), width);
  } else if (width > 1) {
    shape.push_back(width);
  }
  Doubles result(shape);
  double* out = result.mutable_data();
  const ReleasedGil no_gil;
  const Context context = interruptible_context(threads);
  if (!predict(matrix, predictor, context, out, output)) {
    require_finite(matrix, context);
  }
  return result;
}

void check_finite(const BoundMatrix& bound, int threads) {
  const ReleasedGil no_gil;
  require_finite(*bound.matrix, interruptible_context(threads));
}

}  // namespace

FitOptions options_of(const py::handle& options) {
  FitOptions fit;
  fit.model = {.loss = {.name = field<std::string>(options, "loss"),
                        .parameter = field<double>(options, "loss_parameter")},
               .automatic_delta = field<bool>(options, "automatic_delta"),
               .l1 = field<double>(options, "l1"),
               .l2 = field<double>(options, "l2"),
               .scale = choice<Scale>(options, "scale"),
               .fit_intercept = field<bool>(options, "fit_intercept")};
  fit.tol = field<std::optional<double>>(options, "tol");
  fit.supervision.max_epochs = field<Index>(options, "max_epochs");
  if (const py::object descent = options.attr("descent"); !descent.is_none()) {
    fit.descent = {.batch_size = field<Index>(descent, "batch_size"),
                   .learning_rate = field<std::optional<double>>(descent, "learning_rate"),
                   .schedule = choice<Schedule>(descent, "schedule"),
                   .momentum = field<std::optional<double>>(descent, "momentum"),
                   .shuffle = field<bool>(descent, "shuffle"),
                   .seed = field<std::uint64_t>(descent, "seed")};
    fit.supervision.per_update = field<bool>(descent, "per_update");
    fit.supervision.patience = field<std::optional<Index>>(descent, "patience");
  }
  return fit;
}

py::tuple tuple_of(FitResult result) {
  return py::make_tuple(array_of(std::move(result.raw)), static_cast<int>(result.outcome),
                        result.epochs, array_of(std::move(result.history.loss)),
                        array_of(std::move(result.history.validation_loss)), result.delta);
}

void bind_models(py::module_& module) {
  module.def("fit", fit_models);
  module.def("wants_products", wants_products);
  module.def("invert_gram", invert_gram);
  module.def("predict", predict_rows);
  module.def("require_finite", check_finite);
}

}  // namespace gdcore::bindings
