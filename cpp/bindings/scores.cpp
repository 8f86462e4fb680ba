// The sums behind the metrics. The Python layer has checked the lengths and the labels.
#include "passes/scores.hpp"

#include "bindings/bindings.hpp"
#include "passes/ranking.hpp"

namespace gdcore::bindings {
namespace {

using Weights = std::optional<Doubles>;
using Flags = py::array_t<bool, py::array::c_style | py::array::forcecast>;

double errors(int kind, const Doubles& target, const Doubles& prediction, const Weights& weights,
              int threads) {
  const ReleasedGil no_gil;
  return sum_errors(static_cast<Error>(kind), target.data(), prediction.data(), data_of(weights),
                    target.size(), interruptible_context(threads));
}

double deviations(const Doubles& values, const Weights& weights, int threads) {
  const ReleasedGil no_gil;
  return sum_deviations(values.data(), data_of(weights), values.size(),
                        interruptible_context(threads));
}

Doubles tally_classes(const py::array& actual, const py::array& predicted, const Weights& weights,
                      Index classes, int threads) {
  return array_of(with_type<std::uint8_t, Index>(actual, [&]<class Label>(const Label* labels) {
    const ReleasedGil no_gil;
    return tally(labels, static_cast<const Label*>(predicted.data()), data_of(weights),
                 actual.size(), classes, interruptible_context(threads));
  }));
}

py::tuple log_loss(const py::array& actual, const Doubles& probabilities, const Weights& weights,
                   double margin, int threads) {
  const LogLoss result = with_type<std::uint8_t, Index>(actual, [&](const auto* labels) {
    const ReleasedGil no_gil;
    return sum_log_loss(labels, probabilities.data(), data_of(weights), actual.size(),
                        probabilities.size() / actual.size(), margin,
                        interruptible_context(threads));
  });
  return py::make_tuple(result.sum, result.out_of_range, result.worst_total);
}

Ranking rank(const Flags& positive, const Doubles& scores, const Weights& weights, int threads) {
  return {positive.data(), scores.data(), data_of(weights), scores.size(),
          interruptible_context(threads)};
}

py::tuple ranking_curve(const Flags& positive, const Doubles& scores, const Weights& weights,
                        int threads) {
  Curve curve = without_gil([&] { return rank(positive, scores, weights, threads).curve(); });
  return py::make_tuple(array_of(std::move(curve.threshold)),
                        array_of(std::move(curve.false_positives)),
                        array_of(std::move(curve.true_positives)));
}

py::tuple ranking_areas(const Flags& positive, const Doubles& scores, const Weights& weights,
                        int threads) {
  const Areas areas = without_gil([&] { return rank(positive, scores, weights, threads).areas(); });
  return py::make_tuple(areas.negatives, areas.positives, areas.roc, areas.precision_recall);
}

}  // namespace

void bind_scores(py::module_& module) {
  module.def("sum_errors", errors);
  module.def("sum_deviations", deviations);
  module.def("tally", tally_classes);
  module.def("sum_log_loss", log_loss);
  module.def("ranking_curve", ranking_curve);
  module.def("ranking_areas", ranking_areas);
}

}  // namespace gdcore::bindings
