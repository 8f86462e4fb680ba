// Log-loss for more classes: logsumexp(prediction) − prediction[target], with an output per class.
#pragma once

#include "loss/loss.hpp"

namespace gdcore {

std::shared_ptr<Loss> make_softmax(Index classes);

// Turns scores laid out as in LossRows into probabilities, or into their logarithms.
void normalize_scores(double* scores, Index classes, Index count, Index stride, bool logarithms);

}  // namespace gdcore
