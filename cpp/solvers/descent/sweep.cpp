#include "solvers/descent/sweep.hpp"

#include <numeric>

#include "runtime/random.hpp"

namespace gdcore {
namespace {

// Whether a step on sparse data touches only the non-zeros.
bool steps_sparsely(const StepPlan& plan, const DescentOptions& options) {
  const Problem& problem = plan.problem;
  if (!problem.data->shape().sparse) return false;
  const bool centered =
      std::ranges::any_of(problem.centering.rest, [](double c) { return c != 0; });
  const bool keeps_sign = 2 * options.learning_rate.value_or(0) * problem.spec.l2 < 1;
  return plan.variance_reduced ||
         (plan.momentum == 0 && !(problem.penalty.has_l1 && centered) && keeps_sign);
}

// Whole batches that take well under the time allowed for noticing an interrupt.
Index stretch_rows(const StepPlan& plan, const DescentOptions& options, const Shape& shape) {
  const Index step_cost = steps_sparsely(plan, options) ? 0 : plan.problem.size() / plan.batch_size;
  const double row_cost =
      shape.row_cost * static_cast<double>(plan.problem.outputs()) + static_cast<double>(step_cost);
  const auto rows = static_cast<Index>(std::clamp(1e7 / row_cost, 1.0, 256.0));
  return std::min(round_up(rows, plan.batch_size), shape.rows);
}

}  // namespace

Sweep::Sweep(const StepPlan& plan, const Table& table, const DescentOptions& options,
             RowMemory* memory)
    : plan_(plan),
      table_(table),
      options_(options),
      memory_(memory),
      matrix_(table.matrix().row_major(table.context())),
      stride_(stretch_rows(plan, options, table.shape())),
      order_(2 * stride_),
      target_(stride_),
      weight_(table.weights() == nullptr ? 0 : stride_),
      leverage_(memory == nullptr ? 0 : stride_),
      remembered_(leverage_.size() * plan.problem.outputs()),
      prediction_(stride_ * plan.problem.outputs()),
      pull_(prediction_.size()) {
  reset();
}

void Sweep::reset() {
  if (steps_sparsely(plan_, options_)) {
    stepper_ = (plan_.variance_reduced ? make_support_stepper : make_lazy_stepper)(plan_, *matrix_);
  } else if (!matrix_->sparse() && plan_.batch_size == 1 && plan_.momentum == 0 &&
             plan_.problem.outputs() == 1) {
    stepper_ = make_row_stepper(plan_, *matrix_);
  } else {
    stepper_ = make_block_stepper(plan_, *matrix_);
  }
}

// In loops of their own, the cache misses overlap.
void Sweep::gather(Index count, double rate) {
  const double offset = plan_.problem.centering.target;
  const double* targets = table_.target();
  for (Index k = 0; k < count; ++k) target_[k] = targets[order_[k]] - offset;
  if (const double* weights = table_.weights()) {
    const double scale = static_cast<double>(table_.shape().rows) / table_.shape().weight;
    for (Index k = 0; k < count; ++k) weight_[k] = scale * weights[order_[k]];
  }
  if (memory_ == nullptr) return;
  for (Index k = 0; k < count; ++k) leverage_[k] = rate * memory_->exposure(order_[k]);
  for (Index output = 0; output < plan_.problem.outputs(); ++output) {
    for (Index k = 0; k < count; ++k) {
      remembered_[output * stride_ + k] = memory_->derivatives(order_[k])[output];
    }
  }
}

double Sweep::run_epoch(Vector& theta, double rate, Driver& driver) {
  const Index rows = table_.shape().rows;
  const Loss& loss = *plan_.problem.loss;
  Permutation permutation(rows, random_bits(options_.seed, driver.epochs()));
  // The order is known one stretch ahead, for prefetching.
  Index* const next_order = &order_[stride_];
  const auto draw_from = [&](Index first) {
    const Index count = std::clamp<Index>(rows - first, 0, stride_);
    if (options_.shuffle) {
      permutation.draw(count, next_order);
    } else {
      std::iota(next_order, next_order + count, first);
    }
  };
  double total = 0;
  draw_from(0);
  stepper_->begin_epoch(theta, rate);
  for_pieces({0, rows}, stride_, [&](Range piece) {
    table_.context().poll();
    std::copy_n(next_order, stride_, order_.begin());
    draw_from(piece.end());
    gather(piece.count, rate);
    const Stretch stretch{.loss = loss,
                          .scalar_loss = loss.scalar(),
                          .rows = {{0, piece.count}, order_.data(), 2 * stride_},
                          .stride = stride_,
                          .target = target_.data(),
                          .weight = data_or_null(weight_),
                          .leverage = data_or_null(leverage_),
                          .remembered = remembered_.data(),
                          .prediction = prediction_.data(),
                          .pull = pull_.data(),
                          .upcoming = {.rows = next_order,
                                       .target = table_.target(),
                                       .weight = table_.weights(),
                                       .memory = memory_ == nullptr ? nullptr : memory_->records(),
                                       .memory_stride = loss.outputs() + 1}};
    stepper_->run(stretch);
    for (Index output = 0; memory_ != nullptr && output < loss.outputs(); ++output) {
      for (Index k = 0; k < piece.count; ++k) {
        memory_->derivatives(order_[k])[output] = remembered_[output * stride_ + k];
      }
    }
    for_pieces({0, piece.count}, driver.per_update() ? plan_.batch_size : stride_,
               [&](Range batch) {
                 const double sum = loss.evaluate(stretch.loss_rows(batch), nullptr).loss;
                 if (driver.per_update()) {
                   driver.record_update(sum / static_cast<double>(batch.count));
                 }
                 total += sum;
               });
  });
  stepper_->end_epoch(theta);
  return total / static_cast<double>(rows);
}

}  // namespace gdcore
