// Each pass as a message. A partition answers it from its own rows, and the answers add up.
#pragma once

#include <variant>

#include "partitions/row_block.hpp"
#include "passes/quantile.hpp"
#include "runtime/archive.hpp"

namespace gdcore {

void fields(auto& io, Centering& it) { io(it.center, it.shift, it.rest, it.target); }
void fields(auto& io, LossSpec& it) { io(it.name, it.parameter, it.softness); }
void fields(auto& io, HessianPlan& it) {
  io(it.share, it.chance_per_score, it.chance_per_norm, it.metric, it.caution);
}
void fields(auto& io, ColumnSums& it) {
  io(it.sum, it.sum_of_squares, it.zero_weight, it.low, it.high);
}
void fields(auto& io, DataSums& it) {
  io(it.columns, it.target, it.products, it.epsilons.common, it.epsilons.by_column);
}
void fields(auto& io, PartialGram& it) { io(it.columns, it.block); }
void fields(auto& io, Evaluation& it) {
  io(it.sums, it.gradient, it.hessian.matrix, it.hessian.rows_used);
}
void fields(auto& io, Bracket& it) { io(it.sums, it.inside); }
void fields(auto& io, RowBlock& it) {
  io(it.rows, it.entries, it.values, it.indices, it.lengths, it.target, it.weights);
}
template <class Real>
void fields(auto& io, SymmetricOf<Real>& it) {
  Index size = it.size();
  io(size);
  if (size != it.size()) it = SymmetricOf<Real>(size);
  for (Index i = 0; i < size; ++i) io.array(it[i] + i, size - i);
}

// `partition` seeds random draws, so that partitions do not all draw the same positions.
namespace request {

struct TypicalRow {
  static Totals answer(const Table& table, Index /*partition*/) {
    return Totals(table.typical_row());
  }
};

struct SumColumns {
  Vector reference;

  void fields(auto& io) { io(reference); }
  [[nodiscard]] DataSums answer(const Table& table, Index /*partition*/) const {
    return table.sum_columns(reference);
  }
};

struct CrossProducts {
  Centering centering;
  bool with_columns = false;

  void fields(auto& io) { io(centering, with_columns); }
  [[nodiscard]] DataSums answer(const Table& table, Index /*partition*/) const {
    return table.cross_products(centering, with_columns);
  }
};

struct ExactCrossProducts {
  Vector shift;

  void fields(auto& io) { io(shift); }
  [[nodiscard]] SymmetricOf<DoubleDouble> answer(const Table& table, Index /*partition*/) const {
    return table.exact_cross_products(shift);
  }
};

// A loss under a model, which for some requests has only intercepts.
struct Model {
  LossSpec loss;
  Centering centering;
  Vector theta;

  void fields(auto& io) { io(loss, centering, theta); }
};

struct Evaluate {
  Model model;
  Want want = Want::value;
  std::optional<HessianPlan> plan;

  void fields(auto& io) { io(model, want, plan); }
  Evaluation answer(const Table& table, Index partition) {
    if (plan) plan->seed = partition;
    return table.evaluate(*make_loss(model.loss), model.centering, model.theta, want,
                          plan ? &*plan : nullptr);
  }
};

struct Curvature {
  Model model;
  double caution = 0;

  static Curvature of(const HessianAt& at) {
    return {.model = {at.loss.spec(), at.centering, at.theta}, .caution = at.caution};
  }
  [[nodiscard]] HessianAt at(const Loss& loss) const {
    return {.loss = loss, .centering = model.centering, .theta = model.theta, .caution = caution};
  }
};

struct HessianTimes : Curvature {
  Vector vector;

  void fields(auto& io) { io(model, caution, vector); }
  [[nodiscard]] Totals answer(const Table& table, Index /*partition*/) const {
    return Totals(table.hessian_times(at(*make_loss(model.loss)), vector));
  }
};

struct PartialHessians : Curvature {
  Indices block;

  void fields(auto& io) { io(model, caution, block); }
  [[nodiscard]] PartialGrams answer(const Table& table, Index /*partition*/) const {
    return table.partial_hessians(at(*make_loss(model.loss)), block);
  }
};

struct EvaluateConstant : Model {
  [[nodiscard]] Evaluation answer(const Table& table, Index /*partition*/) const {
    return table.evaluate_constant(*make_loss(loss), centering, theta);
  }
};

struct SumPulls : Model {
  [[nodiscard]] Totals answer(const Table& table, Index /*partition*/) const {
    return table.sum_pulls(*make_loss(loss), centering, theta);
  }
};

struct DrawRows {
  Model model;
  DrawRates rates;

  void fields(auto& io) { io(model, rates.per_pull, rates.per_weight); }
  [[nodiscard]] RowBlock answer(const Table& table, Index partition) const {
    return RowBlock::of(
        *table.draw_rows(*make_loss(model.loss), model.centering, model.theta, rates, partition));
  }
};

struct BracketResiduals {
  Centering centering;
  Vector theta;
  Residual kind = Residual::signed_value;
  Window window{};

  void fields(auto& io) { io(centering, theta, kind, window); }
  [[nodiscard]] Bracket answer(const Table& table, Index /*partition*/) const {
    return bracket(table.residuals(centering, theta, kind), table.weights(), window,
                   table.context());
  }
};

// The rows near some models' fit, or with no models all rows; and some columns, or with none all.
struct Gather {
  Centering centering;
  std::vector<Vector> thetas;
  double distance = 0;
  Indices columns;
  bool count_only = true;

  void fields(auto& io) { io(centering, thetas, distance, columns, count_only); }
  [[nodiscard]] RowBlock answer(const Table& table, Index /*partition*/) const {
    std::shared_ptr<const Table> chosen;
    if (!thetas.empty()) {
      chosen = table.rows_near_fit(centering, thetas, distance, table.shape().rows);
    }
    if (!columns.empty()) chosen = table.take_columns(columns);
    return RowBlock::of(chosen ? *chosen : table, count_only);
  }
};

using Any =
    std::variant<TypicalRow, SumColumns, CrossProducts, ExactCrossProducts, Evaluate, HessianTimes,
                 PartialHessians, EvaluateConstant, SumPulls, DrawRows, BracketResiduals, Gather>;

}  // namespace request
}  // namespace gdcore
