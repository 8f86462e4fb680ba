#include "loss/softmax.hpp"

#include "loss/logistic.hpp"

namespace gdcore {
namespace {

using simd::load, simd::store, simd::Vec;

Vec indicator(Vec target, Index k) {
  return simd::select(target == Vec(static_cast<double>(k)), Vec(1.0), Vec(0.0));
}

// The probabilities of one vector of rows.
class Probabilities {
 public:
  explicit Probabilities(Index classes) : classes_(classes), values_(classes) {}

  void compute(const double* scores, Index stride, auto part) {
    largest_ = load(scores, part);
    for (Index k = 1; k < classes_; ++k) {
      largest_ = simd::max(largest_, load(scores + k * stride, part));
    }
    // Leaving the largest term's 1 out of the sum keeps the digits of a small loss.
    Vec ties(-1.0);
    others_ = Vec(0.0);
    for (Index k = 0; k < classes_; ++k) {
      const Vec gap = load(scores + k * stride, part) - largest_;
      values_[k] = simd::exp(gap);
      ties += simd::select(gap == Vec(0.0), Vec(1.0), Vec(0.0));
      others_ += simd::select(gap == Vec(0.0), Vec(0.0), values_[k]);
    }
    others_ += ties;
    const Vec share = Vec(1.0) / (Vec(1.0) + others_);
    for (Vec& value : values_) value *= share;
    rest_ = others_ * share;
  }

  Vec& operator[](Index k) { return values_[k]; }
  // 1 − p[k], with all its digits even when it is tiny.
  [[nodiscard]] Vec complement(Index k) const {
    return simd::select(values_[k] > Vec(0.5), rest_, Vec(1.0) - values_[k]);
  }
  // Moves a share of all probability to the target, and a smaller one to all classes alike.
  void temper(Vec target, double caution) {
    const Vec share(caution / 4);
    const Vec damping(damping_for(caution));
    const Vec even(1 / static_cast<double>(classes_));
    rest_ = Vec(0.0);
    for (Index k = 0; k < classes_; ++k) {
      values_[k] += share * (indicator(target, k) - values_[k]) + damping * (even - values_[k]);
      rest_ += simd::select(values_[k] > Vec(0.5), Vec(0.0), values_[k]);
    }
  }
  [[nodiscard]] Vec largest_score() const { return largest_; }
  // Of the sum of exp(score − largest score).
  [[nodiscard]] Vec logarithm() const { return simd::log1p(others_); }

 private:
  Index classes_;
  Buffer<Vec> values_;
  Vec largest_;
  Vec others_;
  Vec rest_;  // beside a class of probability over a half
};

class Softmax final : public Loss {
 public:
  explicit Softmax(Index classes) : classes_(classes) {}

  [[nodiscard]] Index outputs() const override { return classes_; }
  [[nodiscard]] bool of_residual() const override { return false; }
  [[nodiscard]] double max_curvature() const override { return 0.5; }
  [[nodiscard]] double typical_curvature(double mean_loss) const override {
    return std::clamp(0.6 * mean_loss, 1e-200, 1.0) / static_cast<double>(classes_);
  }
  [[nodiscard]] std::optional<Kink> kink() const override { return std::nullopt; }

  [[nodiscard]] Vector best_constant(const Vector& mean_derivative) const override {
    Vector logarithms(classes_);
    double mean = 0;
    for (Index k = 0; k < classes_; ++k) {
      logarithms[k] =
          std::log(std::max(1 / static_cast<double>(classes_) - mean_derivative[k], 1e-16));
      mean += logarithms[k] / static_cast<double>(classes_);
    }
    for (double& value : logarithms) value -= mean;
    return logarithms;
  }

  LossSums evaluate(const LossRows& rows, double* derivative) const override {
    Vec total(0.0);
    for_probabilities(rows, [&](Index at, auto part, Probabilities& p, Vec target, Vec weight) {
      Vec own_score(0.0);
      for (Index k = 0; k < classes_; ++k) {
        const Vec is_target = indicator(target, k);
        own_score =
            simd::fma(is_target, load(rows.prediction + k * rows.stride + at, part), own_score);
        if (derivative != nullptr) {
          store(derivative + k * rows.stride + at,
                weight * simd::select(is_target > Vec(0.0), -p.complement(k), p[k]), part);
        }
      }
      total += weight * (p.largest_score() - own_score + p.logarithm());
    });
    return {.loss = simd::reduce_add(total), .surrogate = simd::reduce_add(total)};
  }

  void curvature(const LossRows& rows, double caution, double* out) const override {
    for_tempered(rows, caution, [&](Index at, auto part, Probabilities& p, Vec weight) {
      double* pair = out + at;
      for (Index k = 0; k < classes_; ++k, pair += rows.stride) {
        store(pair, weight * p[k] * p.complement(k), part);
      }
      for (Index k = 0; k < classes_; ++k) {
        for (Index l = k + 1; l < classes_; ++l, pair += rows.stride) {
          store(pair, weight * p[k] * p[l], part);
        }
      }
    });
  }

  void own_curvature(const LossRows& rows, double caution, double* out) const override {
    for_tempered(rows, caution, [&](Index at, auto part, Probabilities& p, Vec weight) {
      for (Index k = 0; k < classes_; ++k) {
        store(out + k * rows.stride + at, weight * p[k] * p.complement(k), part);
      }
    });
  }

  // (diag p − p·pᵀ)·v
  void apply_curvature(const LossRows& rows, double caution, double* values) const override {
    for_tempered(rows, caution, [&](Index at, auto part, Probabilities& p, Vec weight) {
      // Measured from the value of a likely class, the mean does not cancel against it.
      Vec origin(0.0);
      for (Index k = 0; k < classes_; ++k) {
        origin = simd::select(p[k] > Vec(0.5), load(values + k * rows.stride + at, part), origin);
      }
      Vec mean(0.0);
      for (Index k = 0; k < classes_; ++k) {
        mean += p[k] * (load(values + k * rows.stride + at, part) - origin);
      }
      for (Index k = 0; k < classes_; ++k) {
        double* value = values + k * rows.stride + at;
        store(value, weight * p[k] * (load(value, part) - origin - mean), part);
      }
    });
  }

  void relax(const LossRows& rows, const double* leverage, double* remembered,
             double* change) const override {
    for_probabilities(rows, [&](Index at, auto part, Probabilities& p, Vec target, Vec weight) {
      Vec variance(0.0);
      for (Index k = 0; k < classes_; ++k) {
        const Vec before = load(remembered + k * rows.stride + at, part) + indicator(target, k);
        variance = simd::max(variance, greatest_variance(p[k], before));
        p[k] -= before;
      }
      const Vec share = Vec(1.0) / (Vec(1.0) + Vec(2.0) * variance * load(leverage + at, part));
      for (Index k = 0; k < classes_; ++k) {
        double* memory = remembered + k * rows.stride + at;
        store(memory, simd::fma(share, p[k], load(memory, part)), part);
        store(change + k * rows.stride + at, weight * share * p[k], part);
      }
    });
  }

 private:
  template <class Body>
  [[gnu::flatten]] void for_probabilities(const LossRows& rows, const Body& body) const {
    Probabilities probabilities(classes_);
    simd::for_vectors(rows.count, [&](Index at, auto part) {
      probabilities.compute(rows.prediction + at, rows.stride, part);
      body(at, part, probabilities, load(rows.target + at, part),
           simd::load_weights(rows.weight, at, part));
    });
  }

  // With the probabilities moved toward the target by the caution.
  template <class Body>
  void for_tempered(const LossRows& rows, double caution, const Body& body) const {
    for_probabilities(rows, [&](Index at, auto part, Probabilities& p, Vec target, Vec weight) {
      p.temper(target, caution);
      body(at, part, p, weight);
    });
  }

  Index classes_;
};

}  // namespace

std::shared_ptr<Loss> make_softmax(Index classes) { return std::make_shared<Softmax>(classes); }

[[gnu::flatten]] void normalize_scores(double* scores, Index classes, Index count, Index stride,
                                       bool logarithms) {
  Probabilities p(classes);
  simd::for_vectors(count, [&](Index at, auto part) {
    p.compute(scores + at, stride, part);
    const Vec logarithm = logarithms ? p.logarithm() : Vec(0.0);
    for (Index k = 0; k < classes; ++k) {
      double* score = scores + k * stride + at;
      store(score, logarithms ? load(score, part) - p.largest_score() - logarithm : p[k], part);
    }
  });
}

}  // namespace gdcore
