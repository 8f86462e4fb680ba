// The inner loop of SGD and mini-batch descent. The kinds differ in how they hold θ, not in the
// steps that they take.
#pragma once

#include "solvers/descent/step_rule.hpp"

namespace gdcore {

// The per-row data of the next stretch, to be fetched while this one computes.
struct Upcoming {
  const Index* rows;
  const double* target;
  const double* weight;
  const double* memory;
  Index memory_stride;

  void prefetch(Index k) const {
    const Index row = rows[k];
    simd::prefetch(target + row);
    if (weight != nullptr) simd::prefetch(weight + row);
    if (memory != nullptr) simd::prefetch(memory + row * memory_stride);
  }
};

// Consecutive batches of an epoch, with each row's data gathered in the order of its visit.
struct Stretch {
  const Loss& loss;
  const ScalarLoss* scalar_loss;
  Rows rows;
  Index stride;
  const double* target;
  const double* weight;    // over the mean weight; null means 1
  const double* leverage;  // null for textbook steps
  double* remembered;
  double* prediction;  // filled by the stepper
  double* pull;        // filled by `respond`: the factor on each row in the gradient
  Upcoming upcoming;

  [[nodiscard]] LossRows loss_rows(Range batch) const {
    return {.count = batch.count,
            .stride = stride,
            .prediction = prediction + batch.first,
            .target = target + batch.first,
            .weight = advance_or_null(weight, batch.first)};
  }

  void respond(Range batch) const {
    const Index k = batch.first;
    if (batch.count == 1 && scalar_loss != nullptr) {
      pull[k] = respond_to(k, prediction[k]);
      return;
    }
    for (Index i = k; i < batch.end(); ++i) upcoming.prefetch(i);
    if (leverage == nullptr) {
      loss.evaluate(loss_rows(batch), pull + k);
    } else {
      loss.relax(loss_rows(batch), leverage + k, remembered + k, pull + k);
    }
  }

  // For one row with one output.
  [[nodiscard]] double respond_to(Index k, double predicted) const {
    upcoming.prefetch(k);
    prediction[k] = predicted;
    double change = 0;
    if (leverage == nullptr) {
      change = scalar_loss->derivative(predicted, target[k]);
    } else {
      const double before = remembered[k];
      remembered[k] = scalar_loss->relaxed(predicted, target[k], leverage[k], before);
      change = remembered[k] - before;
    }
    return weight == nullptr ? change : weight[k] * change;
  }
};

class Stepper {
 public:
  virtual ~Stepper() = default;

  virtual void begin_epoch(const Vector& theta, double rate) = 0;
  virtual void run(const Stretch& stretch) = 0;
  virtual void end_epoch(Vector& theta) = 0;
};

// Any matrix, batch size and momentum, at O(p) a step.
std::unique_ptr<Stepper> make_block_stepper(const StepPlan& plan, const RowMajorMatrix& matrix);
// One dense row and one output at a time, without momentum.
std::unique_ptr<Stepper> make_row_stepper(const StepPlan& plan, const RowMajorMatrix& matrix);
// Textbook steps on sparse rows in O(non-zeros), without momentum or L1 together with centering.
std::unique_ptr<Stepper> make_lazy_stepper(const StepPlan& plan, const RowMajorMatrix& matrix);
// Variance-reduced steps on sparse rows in O(non-zeros + centered columns).
std::unique_ptr<Stepper> make_support_stepper(const StepPlan& plan, const RowMajorMatrix& matrix);

// Builds Kind<storage type> if the matrix's storage suits it.
template <template <class> class Kind, bool sparse>
std::unique_ptr<Stepper> make_for_storage(const StepPlan& plan, const RowMajorMatrix& matrix) {
  return std::visit(
      [&]<class Storage>(const Storage& storage) -> std::unique_ptr<Stepper> {
        if constexpr (requires { storage.indices; } == sparse) {
          return std::make_unique<Kind<Storage>>(plan, storage);
        }
        return nullptr;
      },
      matrix.storage());
}

}  // namespace gdcore
