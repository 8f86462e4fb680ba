// The losses by name.
#include <stdexcept>

#include "loss/kinked.hpp"
#include "loss/logistic.hpp"
#include "loss/pointwise.hpp"
#include "loss/softmax.hpp"
#include "loss/squared.hpp"

namespace gdcore {
namespace {

template <class Formula>
std::shared_ptr<const Loss> pointwise(Formula formula) {
  return std::make_shared<Pointwise<Formula>>(formula);
}

}  // namespace

std::shared_ptr<const Loss> make_loss(const LossSpec& spec) {
  if (spec.name == "mse") return pointwise(Squared{});
  if (spec.name == "mae") return pointwise(Kinked::absolute());
  if (spec.name == "huber") return pointwise(Kinked::huber(spec.parameter));
  if (spec.name == "quantile") return pointwise(Kinked::quantile(spec.parameter));
  if (spec.name == "logistic") return pointwise(Logistic{});
  if (spec.name == "softmax") return make_softmax(static_cast<Index>(spec.parameter));
  throw std::invalid_argument("unknown loss '" + spec.name + "'");
}

std::shared_ptr<const Loss> make_squared_prediction() { return pointwise(SquaredPrediction{}); }

std::shared_ptr<const Loss> make_smoothed(const Kink& kink, double softness) {
  return pointwise(Smoothed{{{kink.low, kink.high, softness}}, {kink}});
}

}  // namespace gdcore
