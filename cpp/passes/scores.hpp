// The sums behind the metrics. Null weights mean 1, and labels are positions among the classes.
#pragma once

#include "runtime/parallel.hpp"

namespace gdcore {

enum class Error : std::uint8_t { absolute, squared, relative };

// Σ weight·error. A row of weight zero may have a target of zero.
double sum_errors(Error kind, const double* target, const double* prediction, const double* weights,
                  Index count, const Context& context);

// Σ weight·(value − mean)², which is exactly zero for equal values.
double sum_deviations(const double* values, const double* weights, Index count,
                      const Context& context);

// The weight of each class: in the rows that have it, that are given it, and both.
template <class Label>
Vector tally(const Label* actual, const Label* predicted, const double* weights, Index count,
             Index classes, const Context& context);

struct LogLoss {
  double sum = 0;
  Index out_of_range = 0;  // probabilities that are not between 0 and 1
  double worst_total = 0;  // how far from 1 a row's probabilities add up

  LogLoss& operator+=(const LogLoss& other) {
    sum += other.sum;
    out_of_range += other.out_of_range;
    worst_total = std::max(worst_total, other.worst_total);
    return *this;
  }
};

// Rows have `width` probabilities, or for a width of 1 that of the second of two classes. They are
// kept `margin` away from 0 and 1.
template <class Label>
LogLoss sum_log_loss(const Label* actual, const double* probabilities, const double* weights,
                     Index count, Index width, double margin, const Context& context);

}  // namespace gdcore
