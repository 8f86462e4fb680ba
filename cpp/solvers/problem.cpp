#include "solvers/problem.hpp"

namespace gdcore {
namespace {

double square_scale(const ColumnMoments& column, Scale scale) {
  if (scale == Scale::none || column.constant()) return 1;
  if (scale == Scale::minmax) return (column.high - column.low) * (column.high - column.low);
  if (scale == Scale::standard) return column.variance;
  // variance = f·(1 − f)·range², where f is the share of the rarer value.
  if (column.two_valued()) {
    return (column.high - column.low) *
           std::max(column.mean - column.low, column.high - column.mean);
  }
  return column.variance / std::max(1 - column.zero_share, 1e-16);
}

Problem uncentered(const Dataset& data, const ModelSpec& spec,
                   std::shared_ptr<const Moments> moments) {
  const Index columns = data.shape().columns;
  Problem problem{.data = &data,
                  .spec = spec,
                  .loss = make_loss(spec.loss),
                  .moments = std::move(moments),
                  .centering = Centering::none(columns),
                  .penalty = {.l1 = {}, .l2 = {}, .has_l1 = spec.l1 > 0, .has_l2 = spec.l2 > 0},
                  .metric = {}};
  const Index size = problem.outputs() * (columns + 1);
  problem.metric.resize(size);
  problem.penalty.l1.resize(size);
  problem.penalty.l2.resize(size);
  for (Index first = 0; first < size; first += columns + 1) {
    for (Index j = 0; j < columns; ++j) {
      const ColumnMoments* column = problem.moments ? &problem.moments->columns[j] : nullptr;
      if (column != nullptr && column->constant() && (spec.fit_intercept || column->mean == 0)) {
        continue;
      }
      const double square = column == nullptr ? 1 : square_scale(*column, spec.scale);
      problem.metric[first + j] = 1 / square;
      problem.penalty.l1[first + j] = spec.l1 * std::sqrt(square);
      problem.penalty.l2[first + j] = spec.l2 * square;
    }
    problem.metric[first + columns] = spec.fit_intercept ? 1 : 0;
  }
  return problem;
}

}  // namespace

Problem Problem::textbook(const Dataset& data, const ModelSpec& spec,
                          std::shared_ptr<const Moments> moments) {
  if (spec.scale == Scale::none) return uncentered(data, spec, nullptr);
  if (!moments) moments = std::make_shared<Moments>(compute_moments(data));
  Problem problem = uncentered(data, spec, std::move(moments));
  if (spec.fit_intercept) {
    problem.centering = problem.moments->centering_at(problem.moments->of_columns(
        spec.scale == Scale::minmax ? &ColumnMoments::low : &ColumnMoments::mean));
  }
  return problem;
}

Problem Problem::conditioned(const Dataset& data, const ModelSpec& spec,
                             std::shared_ptr<const Moments> moments) {
  if (!moments) moments = std::make_shared<Moments>(compute_moments(data));
  Problem problem = uncentered(data, spec, std::move(moments));
  if (spec.fit_intercept) {
    problem.centering =
        problem.moments->centering_at(problem.moments->of_columns(&ColumnMoments::mean));
    const ColumnMoments& target = problem.moments->target;
    if (problem.loss->of_residual() && target.far_from_zero(target.mean)) {
      problem.centering.target = target.mean;
    }
  }
  return problem;
}

Problem Problem::on_columns(const Dataset& part, const Indices& kept) const {
  auto own = std::make_shared<Moments>();
  own->target = moments->target;
  for (const Index j : kept) own->columns.push_back(moments->columns[j]);
  return conditioned(part, spec, std::move(own));
}

double Problem::pass_cost() const {
  return static_cast<double>(data->shape().rows * outputs()) * data->shape().row_cost;
}

Vector Problem::spread() const {
  Vector spread(size());
  for (Index first = 0; first < size(); first += width()) {
    for (Index j = 0; j < columns(); ++j) {
      const ColumnMoments& column = moments->columns[j];
      const double offset = column.mean - centering.center[j];
      if (metric[first + j] > 0) spread[first + j] = column.variance + offset * offset;
    }
    spread[first + columns()] = metric[first + columns()];
  }
  return spread;
}

Vector Problem::least_norm_metric() const {
  const Vector squares = spread();
  Vector scaled;
  for (Index j = 0; j < columns(); ++j) {
    if (squares[j] > 0) scaled.push_back(squares[j] * metric[j]);
  }
  Vector result = metric;
  if (scaled.empty()) return result;
  const auto middle = scaled.begin() + std::ssize(scaled) / 2;
  std::ranges::nth_element(scaled, middle);
  for (Index j = 0; j < size(); ++j) {
    if (j % width() == columns() || squares[j] == 0) continue;
    result[j] = std::min(squares[j] * metric[j] / *middle, 1e6) / squares[j];
  }
  return result;
}

Vector Problem::intercepts(const Vector& theta) const {
  Vector values(outputs());
  for (Index k = 0; k < outputs(); ++k) values[k] = theta[k * width() + columns()];
  return values;
}

void Problem::remove_common_part(Vector& theta, Index first_column) const {
  for (Index j = first_column; outputs() > 1 && j < width(); ++j) {
    double total = 0;
    for (Index at = j; at < size(); at += width()) total += theta[at];
    for (Index at = j; at < size(); at += width()) {
      theta[at] -= total / static_cast<double>(outputs());
    }
  }
}

void Problem::set_delta(double delta) {
  spec.loss.parameter = delta;
  loss = make_loss(spec.loss);
}

Point Problem::evaluate(const Loss& stand_in, Vector theta, Want want) const {
  Evaluation evaluation = data->evaluate(stand_in, centering, theta, want, nullptr);
  return point_from(std::move(theta), std::move(evaluation));
}

Point Problem::point_from(Vector theta, Evaluation evaluation) const {
  const double share = 1 / data->shape().weight;
  Vector& gradient = evaluation.gradient;
  for (Index j = 0; j < std::ssize(gradient); ++j) {
    gradient[j] = metric[j] > 0 ? share * gradient[j] : 0;
  }
  if (!gradient.empty()) penalty.add_l2_gradient(theta, gradient);
  double cost = penalty.value(theta);
  if (past != nullptr) {
    const Vector slope = past->gradient_at(theta);
    cost += past->value + (simd::dot(slope, simd::difference(theta, past->theta)) +
                           simd::dot(past->gradient, simd::difference(theta, past->theta))) /
                              2;
    for (Index j = 0; j < std::ssize(gradient); ++j) gradient[j] += metric[j] > 0 ? slope[j] : 0;
  }
  return {.theta = std::move(theta),
          .gradient = std::move(gradient),
          .loss = share * evaluation.sums.loss,
          .objective = share * evaluation.sums.loss + cost,
          .smooth = share * evaluation.sums.surrogate + cost,
          .slack = share * evaluation.sums.slack};
}

Vector Problem::to_raw(Vector theta) const {
  for (Index first = 0; first < size(); first += width()) {
    theta[first + columns()] +=
        centering.target - simd::dot(&theta[first], centering.center.data(), columns());
  }
  return theta;
}

Vector Problem::from_raw(Vector raw) const {
  for (Index first = 0; first < size(); first += width()) {
    raw[first + columns()] +=
        simd::dot(&raw[first], centering.center.data(), columns()) - centering.target;
  }
  for (Index j = 0; j < size(); ++j) {
    if (metric[j] == 0) raw[j] = 0;
  }
  return raw;
}

Baseline::Baseline(const Problem& problem) : theta(problem.size()) {
  const Dataset& data = *problem.data;
  const Loss& loss = *problem.loss;
  Vector intercepts(problem.outputs());
  if (const auto kink = loss.kink(); kink && problem.spec.fit_intercept) {
    intercepts[0] = data.residual_quantile(problem.centering, {}, Residual::signed_value,
                                           kink->low / (kink->low - kink->high));
  } else if (problem.spec.fit_intercept) {
    Vector derivative = data.evaluate_constant(loss, problem.centering, intercepts).gradient;
    for (double& value : derivative) value /= data.shape().weight;
    intercepts = loss.best_constant(derivative);
  }
  for (Index k = 0; k < problem.outputs(); ++k) {
    theta[k * problem.width() + problem.columns()] = intercepts[k];
  }
  objective =
      data.evaluate_constant(loss, problem.centering, intercepts).sums.loss / data.shape().weight;

  const double target_size =
      problem.moments ? std::sqrt(problem.moments->target.mean_square()) : std::abs(intercepts[0]);
  const double least_residual = rounding_share * target_size;
  rounding = loss.of_residual()
                 ? least_residual * std::abs(loss.scalar()->derivative(least_residual, 0))
                 : rounding_share * objective;
}

}  // namespace gdcore
