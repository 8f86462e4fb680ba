// Turns a formula with one output, written once for doubles and vectors, into a Loss.
#pragma once

#include "loss/loss.hpp"
#include "simd/vec.hpp"

namespace gdcore {

template <class Formula>
class Pointwise final : public Loss, ScalarLoss {
 public:
  explicit Pointwise(Formula formula) : formula_(formula) {}

  [[nodiscard]] Index outputs() const override { return 1; }
  [[nodiscard]] const ScalarLoss* scalar() const override { return this; }
  [[nodiscard]] bool of_residual() const override {
    if constexpr (requires { Formula::of_residual; }) return Formula::of_residual;
    return true;
  }
  [[nodiscard]] double max_curvature() const override { return formula_.max_curvature(); }
  [[nodiscard]] double typical_curvature(double mean_loss) const override {
    if constexpr (requires { formula_.typical_curvature(mean_loss); }) {
      return std::min(formula_.typical_curvature(std::max(mean_loss, 1e-200)), max_curvature());
    }
    return max_curvature();
  }
  [[nodiscard]] Vector best_constant(const Vector& mean_derivative) const override {
    if constexpr (requires { formula_.best_constant(0.0); }) {
      return {formula_.best_constant(mean_derivative[0])};
    }
    return {-mean_derivative[0] / max_curvature()};
  }
  [[nodiscard]] std::optional<Kink> kink() const override {
    if constexpr (requires { formula_.kink; }) return formula_.kink;
    return std::nullopt;
  }

  [[gnu::flatten]] LossSums evaluate(const LossRows& rows, double* derivative) const override {
    constexpr bool stands_in = requires { formula_.original; };
    // Local copies, because vector stores may alias anything.
    const Formula formula = formula_;
    const LossRows local = rows;
    Vec surrogate(0.0);
    Vec loss(0.0);
    Vec slack(0.0);
    simd::for_vectors(local.count, [&](Index at, auto part) {
      const Vec prediction = simd::load(local.prediction + at, part);
      const Vec target = simd::load(local.target + at, part);
      const Vec weight = simd::load_weights(local.weight, at, part);
      const Vec slope = formula.derivative(prediction, target);
      surrogate += weight * formula.value(prediction, target);
      if constexpr (stands_in) {
        const Vec exact = formula.original.value(prediction, target);
        loss += weight * exact;
        slack += weight * (exact - formula.lower_bound(prediction, target));
      }
      if (derivative != nullptr) simd::store(derivative + at, weight * slope, part);
    });
    const double total = simd::reduce_add(surrogate);
    if constexpr (stands_in) return {simd::reduce_add(loss), total, simd::reduce_add(slack)};
    return {total, total, 0};
  }

  void curvature(const LossRows& rows, double caution, double* out) const override {
    scaled_curvature(rows, caution, nullptr, out);
  }
  void apply_curvature(const LossRows& rows, double caution, double* values) const override {
    scaled_curvature(rows, caution, values, values);
  }

  [[gnu::flatten]] void relax(const LossRows& rows, const double* leverage, double* remembered,
                              double* change) const override {
    simd::for_vectors(rows.count, [&](Index at, auto part) {
      const Vec before = simd::load(remembered + at, part);
      const Vec after =
          implicit_step(simd::load(rows.prediction + at, part), simd::load(rows.target + at, part),
                        simd::load(leverage + at, part), before);
      simd::store(remembered + at, after, part);
      simd::store(change + at, simd::load_weights(rows.weight, at, part) * (after - before), part);
    });
  }

  [[nodiscard]] double derivative(double prediction, double target) const override {
    return formula_.derivative(prediction, target);
  }
  [[nodiscard]] double relaxed(double prediction, double target, double leverage,
                               double remembered) const override {
    return implicit_step(prediction, target, leverage, remembered);
  }

 private:
  using Vec = simd::Vec;

  // Null factors are all 1.
  [[gnu::flatten]] void scaled_curvature(const LossRows& rows, double caution,
                                         const double* factors, double* out) const {
    const Formula formula = formula_;
    simd::for_vectors(rows.count, [=](Index at, auto part) {
      const Vec value = formula.curvature(simd::load(rows.prediction + at, part),
                                          simd::load(rows.target + at, part), Vec(caution));
      const Vec weight = simd::load_weights(rows.weight, at, part);
      simd::store(out + at, weight * value * simd::load_weights(factors, at, part), part);
    });
  }

  template <class V>
  [[nodiscard]] V implicit_step(V prediction, V target, V leverage, V remembered) const {
    if constexpr (requires { formula_.relaxed(prediction, target, leverage, remembered); }) {
      return formula_.relaxed(prediction, target, leverage, remembered);
    } else {
      // Exact for a quadratic, and too short rather than too long for any other loss.
      const V share = V(1.0) / (V(1.0) + leverage * V(formula_.max_curvature()));
      return simd::fma(share, formula_.derivative(prediction, target) - remembered, remembered);
    }
  }

  Formula formula_;
};

}  // namespace gdcore
