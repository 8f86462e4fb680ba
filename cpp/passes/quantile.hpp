// Weighted quantiles of values that need not be in one place. Each round samples the values in a
// window and narrows it, until they are few enough to be selected from.
#pragma once

#include <cmath>
#include <functional>

#include "runtime/parallel.hpp"

namespace gdcore {

struct Weighted {
  double value;
  double weight;
};

struct Window {
  double low;
  double high;
  double share;  // of the values strictly inside to return
};

// What the values say about a window. Those of weight zero do not count.
struct Bracket {
  // Ties at the ends are only weighed, as there may be any number of them.
  struct Sums {
    double below = 0;
    double at_low = 0;
    double between = 0;
    double at_high = 0;
    double count = 0;        // of the values between
    double next = HUGE_VAL;  // the least value above the window
  } sums;
  Buffer<Weighted> inside;

  Bracket& operator+=(const Bracket& other);
};

// Null weights mean 1.
Bracket bracket(const Vector& values, const double* weights, Window window, const Context& context);

// Weights act as repeats. It takes at least `affordable` values at a time, and more if there are
// many.
double weighted_quantile(Index count, double weight, double level, double affordable,
                         const std::function<Bracket(Window)>& bracket_of);

}  // namespace gdcore
