// Rows of two classes in descending order of a score, for ROC and precision-recall curves.
#pragma once

#include "runtime/parallel.hpp"

namespace gdcore {

// For each distinct score, the weight of the rows that reach it.
struct Curve {
  Vector threshold;
  Vector false_positives;
  Vector true_positives;
};

struct Areas {
  double negatives;
  double positives;
  double roc;               // not yet divided by positives × negatives
  double precision_recall;  // not yet divided by positives
};

class Ranking {
 public:
  // Scores are finite. Null weights mean 1, and rows of weight zero do not count.
  Ranking(const bool* positive, const double* scores, const double* weights, Index count,
          const Context& context);

  [[nodiscard]] Curve curve() const;
  [[nodiscard]] Areas areas() const;

  struct Item {
    std::uint64_t key;  // ascends as the score descends
    double weight;      // negative for the negative class
  };

 private:
  template <class Body>
  void for_thresholds(const Body& body) const;

  Scratch<Item> items_;
};

}  // namespace gdcore
