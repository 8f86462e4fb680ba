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
std::shared_ptr<Loss> pointwise(Formula formula) {
  return std::make_shared<Pointwise<Formula>>(formula);
}

std::shared_ptr<Loss> named_loss(const LossSpec& spec) {
  if (spec.name == "mse") return pointwise(Squared{});
  if (spec.name == "mae") return pointwise(Kinked::absolute());
  if (spec.name == "huber") return pointwise(Kinked::huber(spec.parameter));
  if (spec.name == "quantile") return pointwise(Kinked::quantile(spec.parameter));
  if (spec.name == "logistic") return pointwise(Logistic{});
  if (spec.name == "softmax") return make_softmax(static_cast<Index>(spec.parameter));
  if (spec.name == "squared prediction") return pointwise(SquaredPrediction{});
  throw std::invalid_argument("unknown loss '" + spec.name + "'");
}

}  // namespace

std::shared_ptr<const Loss> make_loss(const LossSpec& spec) {
  std::shared_ptr<Loss> loss = named_loss(spec);
  if (const auto kink = loss->kink(); kink && spec.softness > 0) {
    loss = pointwise(Smoothed{{{kink->low, kink->high, spec.softness}}, {*kink}});
  }
  loss->spec_ = spec;
  return loss;
}

}  // namespace gdcore
