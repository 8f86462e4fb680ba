// Textbook steps that touch only a row's non-zeros. What a step does to every other coefficient is
// kept in a few numbers (after Bottou, "Stochastic Gradient Descent Tricks", 2012):
//
//   coefficient[j] = shrink · (soft_threshold(stored[j], debt · l1[j]) + drift · metric[j] ·
//   center[j])
//
// `shrink` gathers the L2 steps, `debt` the L1 steps, and `drift` the steps along the center.
// The last two do not combine, so one of them is always zero.
#include "matrix/compressed.hpp"
#include "solvers/descent/stepper.hpp"

namespace gdcore {
namespace {

template <class Storage>
class LazyStepper final : public Stepper {
 public:
  LazyStepper(const StepPlan& plan, Storage storage)
      : plan_(plan),
        problem_(plan.problem),
        storage_(storage),
        columns_(problem_.columns()),
        outputs_(problem_.outputs()),
        entries_(outputs_ * columns_),
        row_drifts_(plan.batch_size) {
    const Centering& centering = problem_.centering;
    for (Index j = 0; j < columns_; ++j) {
      const double metric = plan.metric[j];
      center_norm_ += metric * centering.rest[j] * centering.rest[j];
      for (Index k = 0; k < outputs_; ++k) {
        entries_[k * columns_ + j] = {
            .stored = 0,
            .metric = metric,
            .deferred =
                metric * (problem_.penalty.has_l1 ? problem_.penalty.l1[j] : centering.rest[j]),
            .shift = centering.shift.empty() ? 0 : centering.shift[j]};
      }
    }
  }

  void begin_epoch(const Vector& theta, double rate) override {
    rate_ = rate;
    shrink_ = 1;
    debt_ = 0;
    totals_.clear();
    for (Index k = 0; k < outputs_; ++k) {
      const double* coefficients = &theta[k * (columns_ + 1)];
      for (Index j = 0; j < columns_; ++j) entries_[k * columns_ + j].stored = coefficients[j];
      totals_.push_back(
          {.intercept = coefficients[columns_],
           .drift = 0,
           .at_center = simd::dot(coefficients, problem_.centering.rest.data(), columns_)});
    }
  }

  void run(const Stretch& stretch) override {
    simd::branch(problem_.penalty.has_l1, [&](auto has_l1) {
      for_pieces({0, stretch.rows.count}, plan_.batch_size, [&](Range batch) {
        this->template predict<has_l1>(stretch, batch);
        stretch.respond(batch);
        this->template step<has_l1>(stretch, batch);
        if (shrink_ < 1e-50) settle();
      });
    });
  }

  void end_epoch(Vector& theta) override {
    for (Index k = 0; k < outputs_; ++k) {
      for (Index j = 0; j < columns_; ++j) {
        const Entry& entry = entries_[k * columns_ + j];
        theta[k * (columns_ + 1) + j] =
            shrink_ * (problem_.penalty.has_l1
                           ? soft_threshold(entry.stored, debt_ * entry.deferred)
                           : entry.stored + totals_[k].drift * entry.deferred);
      }
      theta[k * (columns_ + 1) + columns_] = totals_[k].intercept;
    }
  }

 private:
  // Side by side, so that a non-zero costs one cache line.
  struct Entry {
    double stored;
    double metric;
    double deferred;  // what multiplies `debt` or `drift`
    double shift;
  };
  struct Totals {
    double intercept;
    double drift;
    double at_center;  // stored · center
  };

  template <bool has_l1>
  void predict(const Stretch& stretch, Range batch) {
    const double debt = debt_;
    for (Index i = batch.first; i < batch.end(); ++i) {
      prefetch_entries(storage_, stretch.rows, i);
      const auto* start = storage_.starts + stretch.rows[i];
      for (Index k = 0; k < outputs_; ++k) {
        const Entry* entries = &entries_[k * columns_];
        double drift = 0;
        const double product = sum_entries(storage_, start[0], start[1], [&](auto j, double x) {
          const Entry& entry = entries[j];
          x -= entry.shift;
          if constexpr (has_l1) return x * soft_threshold(entry.stored, debt * entry.deferred);
          drift += x * entry.deferred;
          return x * entry.stored;
        });
        const Totals& totals = totals_[k];
        row_drifts_[i - batch.first] = drift;
        stretch.prediction[k * stretch.stride + i] =
            totals.intercept +
            shrink_ * (product - totals.at_center + totals.drift * (drift - center_norm_));
      }
    }
  }

  template <bool has_l1>
  void step(const Stretch& stretch, Range batch) {
    shrink_ *= 1 - 2 * rate_ * problem_.spec.l2;
    const double row_rate = rate_ / static_cast<double>(batch.count);
    const double stored_rate = row_rate / shrink_;
    const double debt = debt_;
    for (Index i = batch.first; i < batch.end(); ++i) {
      const auto* start = storage_.starts + stretch.rows[i];
      for (Index k = 0; k < outputs_; ++k) {
        const double pull = stretch.pull[k * stretch.stride + i];
        const double move = stored_rate * pull;
        for_entries(storage_, start[0], start[1],
                    [=, entries = &entries_[k * columns_]](auto j, double x) {
                      Entry& entry = entries[j];
                      const double change = move * entry.metric * (x - entry.shift);
                      if constexpr (has_l1) {
                        const double owed = debt * entry.deferred;
                        const double value = soft_threshold(entry.stored, owed) - change;
                        entry.stored = value + std::copysign(owed, value);
                      } else {
                        entry.stored -= change;
                      }
                    });
        Totals& totals = totals_[k];
        totals.intercept -= row_rate * plan_.metric[columns_] * pull;
        totals.drift += move;
        totals.at_center -= move * row_drifts_[i - batch.first];
      }
    }
    debt_ += rate_ / shrink_;
  }

  // Folds the deferred steps in before `shrink_` underflows.
  void settle() {
    Vector theta(problem_.size());
    end_epoch(theta);
    begin_epoch(theta, rate_);
  }

  const StepPlan& plan_;
  const Problem& problem_;
  Storage storage_;
  Index columns_;
  Index outputs_;
  Buffer<Entry> entries_;
  std::vector<Totals> totals_;
  Vector row_drifts_;
  double center_norm_ = 0;
  double rate_ = 0;
  double shrink_ = 1;
  double debt_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_lazy_stepper(const StepPlan& plan, const RowMajorMatrix& matrix) {
  return make_for_storage<LazyStepper, true>(plan, matrix);
}

}  // namespace gdcore
