#include "solvers/driver.hpp"

namespace gdcore {

void Driver::end_epoch(const Problem& problem, const Vector& theta, double loss) {
  ++epochs_;
  if (!recorded_update_) history_.loss.push_back(loss);
  if (supervision_.validation != nullptr) validate(problem, theta);
  if (supervision_.progress) supervision_.progress(epochs_, loss);
  if (epochs_ >= supervision_.max_epochs) finish(Outcome::out_of_epochs);
}

void Driver::validate(const Problem& problem, const Vector& theta) {
  const Dataset& validation = *supervision_.validation;
  const Centering none = Centering::none(validation.shape().columns);
  const auto loss_of = [&](const Vector& raw) {
    return validation.evaluate(*problem.loss, none, raw, Want::value, nullptr).sums.loss /
           validation.shape().weight;
  };
  Vector raw = problem.to_raw(theta);
  const double loss = loss_of(raw);
  history_.validation_loss.push_back(loss);
  if (!supervision_.patience) return;

  // Losses under different values of Huber's δ do not compare.
  if (!best_raw_.empty() && best_measured_by_ != problem.loss) best_loss_ = loss_of(best_raw_);
  best_measured_by_ = problem.loss;
  if (best_raw_.empty() || loss < best_loss_) {
    best_raw_ = std::move(raw);
    best_loss_ = loss;
    best_epoch_ = epochs_;
  } else if (epochs_ - best_epoch_ >= *supervision_.patience) {
    finish(Outcome::stopped_early);
  }
}

}  // namespace gdcore
