#include "solvers/descent/stepper.hpp"

namespace gdcore {
namespace {

class BlockStepper final : public Stepper {
 public:
  BlockStepper(const StepPlan& plan, const RowMajorMatrix& matrix)
      : plan_(plan),
        view_(matrix, plan.problem.centering),
        block_rows_(matrix.block_rows_for(plan.problem.outputs())),
        row_share_(plan.recall / static_cast<double>(matrix.rows())),
        offsets_(plan.problem.outputs()),
        gradient_(plan.problem.size()),
        mean_gradient_(plan.variance_reduced ? gradient_.size() : 0),
        last_move_(plan.momentum > 0 ? gradient_.size() : 0) {}

  void begin_epoch(const Vector& theta, double rate) override {
    theta_ = theta;
    rate_ = rate;
    rule_rows_ = 0;
  }

  void run(const Stretch& stretch) override {
    for_pieces({0, stretch.rows.count}, plan_.batch_size, [&](Range batch) {
      sum_gradient(stretch, batch);
      step(batch.count);
    });
  }

  void end_epoch(Vector& theta) override { theta = theta_; }

 private:
  void sum_gradient(const Stretch& stretch, Range batch) {
    const Index width = view_.width();
    const Index outputs = std::ssize(offsets_);
    std::ranges::fill(gradient_, 0);
    for (Index k = 0; k < outputs; ++k) offsets_[k] = view_.offset(&theta_[k * width]);
    for_pieces(batch, block_rows_, [&](Range block) {
      const Rows rows = stretch.rows.piece(block);
      view_.predict(rows, {theta_.data(), width}, offsets_,
                    {stretch.prediction + block.first, stretch.stride});
      stretch.respond(block);
      view_.accumulate(rows, outputs, {stretch.pull + block.first, stretch.stride},
                       gradient_.data());
    });
    for (Index k = 0; k < outputs; ++k) view_.finish(&gradient_[k * width]);
  }

  void step(Index rows) {
    if (rows != rule_rows_) rule_ = StepRule(plan_, plan_.batch_rate(rate_, rows));
    rule_rows_ = rows;
    using simd::load, simd::Vec;
    const Vec batch_share(1 / static_cast<double>(rows));
    simd::for_vectors(std::ssize(gradient_), [&](Index at, auto part) {
      const Vec sum = load(&gradient_[at], part);
      Vec mean(0.0);
      if (plan_.variance_reduced) {
        mean = simd::fma(sum, Vec(row_share_), load(&mean_gradient_[at], part));
        simd::store(&mean_gradient_[at], mean, part);
      }
      simd::store(&gradient_[at], simd::fma(sum, batch_share, mean), part);
    });
    rule_.apply(theta_, gradient_, plan_.momentum, last_move_);
  }

  const StepPlan& plan_;
  Centered view_;
  Index block_rows_;
  double row_share_;
  double rate_ = 0;
  StepRule rule_;
  Index rule_rows_ = 0;
  Vector theta_;
  Vector offsets_;
  Vector gradient_;
  Vector mean_gradient_;
  Vector last_move_;
};

}  // namespace

std::unique_ptr<Stepper> make_block_stepper(const StepPlan& plan, const RowMajorMatrix& matrix) {
  return std::make_unique<BlockStepper>(plan, matrix);
}

}  // namespace gdcore
