// Variance-reduced steps that touch only a row's non-zeros. A column that one row in m holds takes
// m rows' worth of the mean gradient and of the penalty each time it comes up, which leaves the
// optimum where it is (Pedregosa, Leblond and Lacoste-Julien, 2017). Centered columns count as held
// by every row, so only columns that are mostly non-zero should be centered.
#include "matrix/compressed.hpp"
#include "solvers/descent/stepper.hpp"

namespace gdcore {
namespace {

template <class Storage>
class SupportStepper final : public Stepper {
 public:
  SupportStepper(const StepPlan& plan, Storage storage)
      : plan_(plan),
        problem_(plan.problem),
        storage_(storage),
        width_(problem_.width()),
        row_share_(plan.recall / static_cast<double>(problem_.data->shape().rows)),
        rows_per_visit_(width_),
        entries_(problem_.size()),
        extras_(problem_.size()) {
    const Centering& centering = problem_.centering;
    for_entries(storage, storage.starts[0], storage.starts[problem_.data->shape().rows],
                [&](auto j, double /*x*/) { ++rows_per_visit_[j]; });
    for (Index j = 0; j + 1 < width_; ++j) {
      const bool centered = centering.center[j] != 0;
      rows_per_visit_[j] = centered ? 0
                                    : static_cast<double>(problem_.data->shape().rows) /
                                          std::max(rows_per_visit_[j], 1.0);
      if (centered) everywhere_.push_back({.column = j, .value = -centering.rest[j]});
    }
    everywhere_.push_back({.column = width_ - 1, .value = 1});
  }

  void begin_epoch(const Vector& theta, double rate) override {
    const Vector& shift = problem_.centering.shift;
    plain_ = !problem_.penalty.has_l1 && shift.empty();
    for (Index first = 0; first < problem_.size(); first += width_) {
      for (Index j = 0; j < width_; ++j) {
        Entry& entry = entries_[first + j];
        entry.value = theta[first + j];
        entry.gain = rate * plan_.metric[j];
        entry.reach = static_cast<float>(rows_per_visit_[j]);
        extras_[first + j] = extra(j, entry.gain * entry.reach);
        entry.shrink = static_cast<float>(1 - extras_[first + j].keep);
        plain_ = plain_ && extras_[first + j].keep > 0.01;  // or a float has too few digits
        extras_[first + j].shift = j < std::ssize(shift) ? shift[j] : 0;
      }
    }
    for (Everywhere& item : everywhere_) {
      item.extra = extra(item.column, entries_[item.column].gain);
    }
  }

  void run(const Stretch& stretch) override {
    simd::branch(plain_, [&](auto is_plain) {
      for_pieces({0, stretch.rows.count}, plan_.batch_size, [&](Range batch) {
        for_outputs(stretch, batch, [&](Index row, Index first, Index at) {
          if (first == 0) prefetch_entries(storage_, stretch.rows, at);
          stretch.prediction[at] = this->template predict<is_plain>(row, first);
        });
        stretch.respond(batch);
        for_outputs(stretch, batch, [&](Index row, Index first, Index at) {
          this->template step<is_plain>(row, first, stretch.pull[at]);
        });
      });
    });
  }

  void end_epoch(Vector& theta) override {
    std::ranges::transform(entries_, theta.begin(), &Entry::value);
  }

 private:
  struct Entry {
    double value;
    double mean_gradient;
    double gain;
    float reach;   // how many rows' worth a visit takes
    float shrink;  // 1 − keep, for plain steps
  };
  // Apart from Entry, so that plain steps, which need none of it, keep more columns in cache.
  struct Extra {
    double threshold;
    double keep;
    double shift;

    [[nodiscard]] double penalized(double value) const {
      return keep * soft_threshold(value, threshold);
    }
  };
  struct Everywhere {
    Index column;
    double value;
    Extra extra{};
  };

  [[nodiscard]] Extra extra(Index j, double rate) const {
    return {.threshold = rate * problem_.penalty.l1[j],
            .keep = 1 / (1 + 2 * rate * problem_.penalty.l2[j]),
            .shift = 0};
  }

  // Calls body(row, first coordinate of the output, position in the stretch's arrays).
  template <class Body>
  void for_outputs(const Stretch& stretch, Range batch, const Body& body) const {
    for (Index i = batch.first; i < batch.end(); ++i) {
      for (Index first = 0, at = i; first < problem_.size();
           first += width_, at += stretch.stride) {
        body(stretch.rows[i], first, at);
      }
    }
  }

  template <bool plain>
  [[nodiscard]] double predict(Index row, Index first) const {
    const Entry* entries = &entries_[first];
    const Extra* extras = &extras_[first];
    double total = sum_entries(
        storage_, storage_.starts[row], storage_.starts[row + 1],
        [=](auto j, double x) { return (plain ? x : x - extras[j].shift) * entries[j].value; });
    for (const Everywhere& item : everywhere_) total += item.value * entries[item.column].value;
    return total;
  }

  template <bool plain>
  void step(Index row, Index first, double pull) {
    Entry* entries = &entries_[first];
    const Extra* extras = &extras_[first];
    const auto moved = [pull, mean_pull = pull * row_share_](Entry& entry, double x, double reach) {
      entry.mean_gradient = simd::fma(mean_pull, x, entry.mean_gradient);
      return simd::fma(-entry.gain, simd::fma(reach, entry.mean_gradient, pull * x), entry.value);
    };
    for_entries(storage_, storage_.starts[row], storage_.starts[row + 1], [=](auto j, double x) {
      Entry& entry = entries[j];
      const double value = moved(entry, plain ? x : x - extras[j].shift, entry.reach);
      entry.value =
          plain ? simd::fma(-double{entry.shrink}, value, value) : extras[j].penalized(value);
    });
    for (const Everywhere& item : everywhere_) {
      entries[item.column].value = item.extra.penalized(moved(entries[item.column], item.value, 1));
    }
  }

  const StepPlan& plan_;
  const Problem& problem_;
  Storage storage_;
  Index width_;
  double row_share_;
  Vector rows_per_visit_;  // zero for a centered column, whose turn comes in `everywhere_`
  Buffer<Entry> entries_;
  Buffer<Extra> extras_;
  std::vector<Everywhere> everywhere_;
  bool plain_ = false;
};

}  // namespace

std::unique_ptr<Stepper> make_support_stepper(const StepPlan& plan, const RowMajorMatrix& matrix) {
  return make_for_storage<SupportStepper, true>(plan, matrix);
}

}  // namespace gdcore
