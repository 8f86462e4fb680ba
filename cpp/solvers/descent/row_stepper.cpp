// One loop takes the step for a row and predicts the next, while it prefetches a later one.
#include "solvers/descent/stepper.hpp"

namespace gdcore {
namespace {

template <class Storage>
class RowStepper final : public Stepper {
 public:
  RowStepper(const StepPlan& plan, Storage storage)
      : plan_(plan),
        storage_(storage),
        columns_(plan.problem.columns()),
        row_bytes_(columns_ * Index{sizeof(*storage.values)}),
        lookahead_(std::clamp<Index>(ceil_div(6144, row_bytes_), 1, 32)),
        row_share_(plan.recall / static_cast<double>(plan.problem.data->shape().rows)),
        center_(plan.problem.centering.center),
        coefficients_(round_up(columns_, simd::lanes)),
        last_row_(coefficients_),
        mean_gradient_(coefficients_) {
    center_.resize(coefficients_.size());
  }

  void begin_epoch(const Vector& theta, double rate) override {
    std::copy_n(theta.begin(), columns_, coefficients_.begin());
    intercept_ = theta[columns_];
    rate_ = rate;
    rule_ = StepRule(plan_, rate);
  }

  void run(const Stretch& stretch) override {
    simd::branch(plan_.variance_reduced, [&](auto reduced) {
      simd::branch(plan_.problem.penalty.has_l1, [&](auto has_l1) {
        simd::branch(plan_.problem.penalty.has_l2, [&](auto has_l2) {
          this->template run_rows<reduced, has_l1, has_l2>(stretch);
        });
      });
    });
  }

  void end_epoch(Vector& theta) override {
    std::copy_n(coefficients_.begin(), columns_, theta.begin());
    theta[columns_] = intercept_;
  }

 private:
  template <bool reduced, bool has_l1, bool has_l2>
  [[gnu::flatten]] void run_rows(const Stretch& stretch) {
    using simd::load, simd::store, simd::Vec;
    // Local copies, because vector stores may alias anything.
    const Index columns = columns_;
    const Index last = stretch.rows.count - 1;
    const double row_share = row_share_;
    const double intercept_gain = rule_.gain[columns];
    const Vec common_keep(1 - 2 * rate_ * plan_.problem.spec.l2);  // one array fewer in cache
    const double* center = center_.data();
    const double* keep = rule_.keep.data();
    const double* gain = rule_.gain.data();
    const double* threshold = rule_.threshold.data();
    double* coefficients = coefficients_.data();
    double* last_row = last_row_.data();
    double* mean_gradient = mean_gradient_.data();
    const auto row_at = [&](Index k) {
      return storage_.values + stretch.rows[std::min(k, stretch.rows.listed - 1)] * storage_.stride;
    };

    const auto step_and_read = [&](auto stepping, double pull, Index k) {
      const auto* row = row_at(k);
      const auto* later = row_at(k + lookahead_);
      simd::prefetch(later, row_bytes_ - 1);
      return simd::sum_over(columns, [=](Index at, auto part) {
        simd::prefetch(later + at);
        Vec coefficient = load(coefficients + at);
        if constexpr (decltype(stepping)::value) {
          Vec direction = load(last_row + at);
          if constexpr (has_l2) coefficient *= reduced ? load(keep + at) : common_keep;
          if constexpr (reduced) {
            const Vec mean = load(mean_gradient + at);
            store(mean_gradient + at, simd::fma(direction, Vec(pull * row_share), mean));
            coefficient = xsimd::fnma(load(gain + at), mean, coefficient);
            direction *= Vec(1 + row_share);
          }
          coefficient = xsimd::fnma(load(gain + at) * direction, Vec(pull), coefficient);
          if constexpr (has_l1) coefficient = soft_threshold(coefficient, load(threshold + at));
          store(coefficients + at, coefficient);
        }
        const Vec centered = load(row + at, part) - load(center + at);
        store(last_row + at, centered);
        return centered * coefficient;
      });
    };

    double intercept = intercept_;
    double product = step_and_read(std::false_type{}, 0, 0);
    for (Index k = 0; k <= last; ++k) {
      const double pull = stretch.respond_to(k, product + intercept);
      if constexpr (reduced) mean_pull_ += pull * row_share;
      intercept -= intercept_gain * (reduced ? pull + mean_pull_ : pull);
      product = step_and_read(std::true_type{}, pull, k + 1);
    }
    intercept_ = intercept;
  }

  const StepPlan& plan_;
  Storage storage_;
  Index columns_;
  Index row_bytes_;
  Index lookahead_;
  double row_share_;
  double rate_ = 0;
  StepRule rule_;
  // Padded with zeros to whole vectors.
  Vector center_;
  Vector coefficients_;
  Vector last_row_;
  Vector mean_gradient_;
  double intercept_ = 0;
  double mean_pull_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_row_stepper(const StepPlan& plan, const RowMajorMatrix& matrix) {
  return make_for_storage<RowStepper, false>(plan, matrix);
}

}  // namespace gdcore
