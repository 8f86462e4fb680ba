// Textbook steps that touch only a row's non-zeros. What a step does to every other coefficient is
// kept in a few numbers (after Bottou, "Stochastic Gradient Descent Tricks", 2012):
//
//   coefficient[j] = shrink · (soft_threshold(stored[j], debt · l1[j]) + drift · metric[j] ·
//   center[j])
//
// `shrink` gathers the L2 steps, `debt` the L1 steps, and `drift` the steps along the center.
// The last two do not combine, so one of them is always zero.
#include "matrix/compressed.hpp"
#include "passes/table.hpp"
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
        shift_(data_or_null(problem_.centering.shift)),
        entries_(outputs_ * columns_),
        deferred_(problem_.width()) {
    const Vector& rest = problem_.centering.rest;
    const bool has_l1 = problem_.penalty.has_l1;
    for (Index j = 0; j < columns_; ++j) {
      deferred_[j] = plan.metric[j] * (has_l1 ? problem_.penalty.l1[j] : rest[j]);
      for (Index k = 0; k < outputs_; ++k) entries_[k * columns_ + j].metric = plan.metric[j];
    }
    center_norm_ = simd::dot(deferred_.data(), rest.data(), columns_);
    if (center_norm_ > 0) {
      overlaps_ = problem_.data->local()->multiply(problem_.centering, deferred_);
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
    row_overlaps_.resize(stretch.rows.count);
    for (Index i = 0; !overlaps_.empty() && i < stretch.rows.count; ++i) {
      row_overlaps_[i] = overlaps_[stretch.rows[i]];
    }
    simd::branch(problem_.penalty.has_l1, [&](auto has_l1) {
      simd::branch(shift_ != nullptr, [&](auto shifted) {
        for_pieces({0, stretch.rows.count}, plan_.batch_size, [&](Range batch) {
          this->template predict<has_l1, shifted>(stretch, batch);
          stretch.respond(batch);
          this->template step<has_l1, shifted>(stretch, batch);
          if (shrink_ < 1e-50) settle();
        });
      });
    });
  }

  void end_epoch(Vector& theta) override {
    for (Index k = 0; k < outputs_; ++k) {
      for (Index j = 0; j < columns_; ++j) {
        const double stored = entries_[k * columns_ + j].stored;
        theta[k * (columns_ + 1) + j] =
            shrink_ * (problem_.penalty.has_l1 ? soft_threshold(stored, debt_ * deferred_[j])
                                               : stored + totals_[k].drift * deferred_[j]);
      }
      theta[k * (columns_ + 1) + columns_] = totals_[k].intercept;
    }
  }

 private:
  // Side by side, so that a non-zero costs one cache line.
  struct Entry {
    double stored;
    double metric;
  };
  struct Totals {
    double intercept;
    double drift;
    double at_center;  // stored · center
  };

  template <bool has_l1, bool shifted>
  void predict(const Stretch& stretch, Range batch) {
    for (Index i = batch.first; i < batch.end(); ++i) {
      prefetch_entries(storage_, stretch.rows, i);
      const auto* start = storage_.starts + stretch.rows[i];
      for (Index k = 0; k < outputs_; ++k) {
        const double product =
            sum_entries(storage_, start[0], start[1],
                        [entries = &entries_[k * columns_], deferred = deferred_.data(),
                         shift = shift_, debt = debt_](auto j, double x) {
                          const double stored = entries[j].stored;
                          return (shifted ? x - shift[j] : x) *
                                 (has_l1 ? soft_threshold(stored, debt * deferred[j]) : stored);
                        });
        const Totals& totals = totals_[k];
        stretch.prediction[k * stretch.stride + i] =
            totals.intercept +
            shrink_ * (product - totals.at_center + totals.drift * row_overlaps_[i]);
      }
    }
  }

  template <bool has_l1, bool shifted>
  void step(const Stretch& stretch, Range batch) {
    shrink_ *= 1 - 2 * rate_ * problem_.spec.l2;
    const double row_rate = rate_ / static_cast<double>(batch.count);
    const double stored_rate = row_rate / shrink_;
    for (Index i = batch.first; i < batch.end(); ++i) {
      const auto* start = storage_.starts + stretch.rows[i];
      for (Index k = 0; k < outputs_; ++k) {
        const double pull = stretch.pull[k * stretch.stride + i];
        const double move = stored_rate * pull;
        for_entries(storage_, start[0], start[1],
                    [move, entries = &entries_[k * columns_], deferred = deferred_.data(),
                     shift = shift_, debt = debt_](auto j, double x) {
                      Entry& entry = entries[j];
                      const double owed = has_l1 ? debt * deferred[j] : 0;
                      const double before =
                          has_l1 ? soft_threshold(entry.stored, owed) : entry.stored;
                      const double after =
                          simd::fma(-move, entry.metric * (shifted ? x - shift[j] : x), before);
                      entry.stored = has_l1 ? after + std::copysign(owed, after) : after;
                    });
        Totals& totals = totals_[k];
        totals.intercept -= row_rate * plan_.metric[columns_] * pull;
        totals.drift += move;
        totals.at_center -= move * (row_overlaps_[i] + center_norm_);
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
  const double* shift_;
  Buffer<Entry> entries_;
  Vector deferred_;      // what multiplies `debt` or `drift`
  Vector overlaps_;      // of each centered row with `deferred_`, if there is a center
  Vector row_overlaps_;  // the same for the rows of a stretch
  std::vector<Totals> totals_;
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
