#include "partitions/partitions.hpp"

#include "partitions/requests.hpp"

namespace gdcore {
namespace {

template <class Request>
using AnswerTo = decltype(std::declval<Request>().answer(std::declval<const Table&>(), 0));

template <class... Values>
std::string written(Values... values) {
  Writer writer;
  writer(values...);
  return writer.finish();
}

// Calls body(the request that the message holds).
template <std::size_t kind = 0, class Body>
std::string with_request(std::string_view message, const Body& body) {
  if constexpr (kind == std::variant_size_v<request::Any>) {
    throw std::runtime_error("A worker got an unknown request.");
  } else {
    Reader reader(message);
    std::size_t given = 0;
    reader(given);
    if (given != kind) return with_request<kind + 1>(message, body);
    std::variant_alternative_t<kind, request::Any> request;
    reader(request);
    return body(request);
  }
}

template <class Answer>
std::optional<Answer> sum_of(const std::vector<std::string>& answers) {
  std::optional<Answer> total;
  for (const std::string& bytes : answers) {
    if (bytes.empty()) continue;
    Answer answer;
    Reader{bytes}(answer);
    if (total) {
      *total += answer;
    } else {
      total = std::move(answer);
    }
  }
  return total;
}

class Partitions final : public Dataset {
 public:
  Partitions(const Shape& shape, Exchange exchange, const Context& context)
      : shape_(shape), exchange_(std::move(exchange)), context_(context) {}

  [[nodiscard]] const Shape& shape() const override { return shape_; }
  [[nodiscard]] const Context& context() const override { return context_; }
  [[nodiscard]] const Table* local() const override { return nullptr; }

  [[nodiscard]] Vector typical_row() const override {
    return ask(request::TypicalRow{}, Reach::any_few_rows);
  }
  [[nodiscard]] DataSums sum_columns(const Vector& reference) const override {
    return ask(request::SumColumns{reference});
  }
  [[nodiscard]] DataSums cross_products(const Centering& centering,
                                        bool with_columns) const override {
    return ask(request::CrossProducts{centering, with_columns});
  }
  [[nodiscard]] SymmetricOf<DoubleDouble> exact_cross_products(const Vector& shift) const override {
    return ask(request::ExactCrossProducts{shift});
  }
  [[nodiscard]] Evaluation evaluate(const Loss& loss, const Centering& centering,
                                    const Vector& theta, Want want,
                                    const HessianPlan* plan) const override {
    return ask(request::Evaluate{{loss.spec(), centering, theta},
                                 want,
                                 plan == nullptr ? std::nullopt : std::optional(*plan)});
  }
  [[nodiscard]] Evaluation evaluate_constant(const Loss& loss, const Centering& centering,
                                             const Vector& intercepts) const override {
    return ask(request::EvaluateConstant{constant(loss, centering, intercepts)},
               Reach::targets_only);
  }

  [[nodiscard]] Vector hessian_times(const HessianAt& at, const Vector& vector) const override {
    return ask(request::HessianTimes{request::Curvature::of(at), vector});
  }
  [[nodiscard]] PartialGrams partial_hessians(const HessianAt& at,
                                              const Indices& block) const override {
    return ask(request::PartialHessians{request::Curvature::of(at), block});
  }

  [[nodiscard]] double residual_quantile(const Centering& centering, const Vector& theta,
                                         Residual kind, double level) const override {
    return weighted_quantile(shape_.rows, shape_.weight, level, 100'000, [&](Window window) {
      return ask(request::BracketResiduals{centering, theta, kind, window},
                 theta.empty() ? Reach::targets_only : Reach::all_rows);
    });
  }

  [[nodiscard]] std::shared_ptr<Table> sample_rows(Index count, const Loss& loss,
                                                   const Centering& centering,
                                                   const Vector& intercepts) const override {
    const request::Model model = constant(loss, centering, intercepts);
    const DrawRates rates = DrawRates::for_sample(
        count, ask(request::SumPulls{model}, Reach::targets_only), shape_.weight);
    return ask(request::DrawRows{model, rates}).into_table(shape_.columns, shape_.sparse, context_);
  }

  [[nodiscard]] std::shared_ptr<Table> rows_near_fit(const Centering& centering,
                                                     const std::vector<Vector>& thetas,
                                                     double distance, Index most) const override {
    return gather({.centering = centering, .thetas = thetas, .distance = distance}, most);
  }

  [[nodiscard]] std::shared_ptr<Table> take_columns(const Indices& columns) const override {
    const Index known_entries = shape_.rows * (2 + (shape_.sparse ? 0 : std::ssize(columns)));
    return known_entries > most_gathered ? nullptr : gather({.columns = columns}, shape_.rows);
  }

 private:
  static request::Model constant(const Loss& loss, const Centering& centering,
                                 const Vector& intercepts) {
    return {loss.spec(), {.target = centering.target}, intercepts};
  }

  template <class Request>
  [[nodiscard]] AnswerTo<Request> ask(Request request, Reach reach = Reach::all_rows) const {
    const std::size_t kind = request::Any(Request{}).index();
    auto total = sum_of<AnswerTo<Request>>(exchange_(written(kind, std::move(request)), reach));
    if (!total) throw std::runtime_error("The partitions have lost their rows during the fit.");
    return std::move(*total);
  }

  // Counts first, so that nothing past the bound is ever sent.
  [[nodiscard]] std::shared_ptr<Table> gather(request::Gather request, Index most_rows) const {
    const RowBlock size = ask(request);
    if (size.rows > most_rows || size.entries + 2 * size.rows > most_gathered) return nullptr;
    request.count_only = false;
    const Index columns = request.columns.empty() ? shape_.columns : std::ssize(request.columns);
    return ask(std::move(request)).into_table(columns, shape_.sparse, context_);
  }

  Shape shape_;
  Exchange exchange_;
  const Context& context_;
};

}  // namespace

std::unique_ptr<Dataset> make_partitions(const Shape& shape, Exchange exchange,
                                         const Context& context) {
  return std::make_unique<Partitions>(shape, std::move(exchange), context);
}

std::string answer_request(std::string_view request, const Table& table, Index partition) {
  return with_request(request,
                      [&](auto& typed) { return written(typed.answer(table, partition)); });
}

std::string merge_answers(std::string_view request, const std::vector<std::string>& answers) {
  return with_request(request, [&]<class Request>(Request& /*typed*/) {
    auto total = sum_of<AnswerTo<Request>>(answers);
    return total ? written(std::move(*total)) : std::string();
  });
}

}  // namespace gdcore
