// A Dataset whose rows are elsewhere. It neither moves messages nor schedules work: its owner does.
#pragma once

#include <functional>
#include <string_view>

#include "passes/table.hpp"

namespace gdcore {

// What answering a request takes.
enum class Reach : std::uint8_t { all_rows, targets_only, any_few_rows };

// Gets a request to the partitions, and returns their answers in order, some perhaps merged.
using Exchange = std::function<std::vector<std::string>(const std::string& request, Reach reach)>;

std::unique_ptr<Dataset> make_partitions(const Shape& shape, Exchange exchange,
                                         const Context& context);

std::string answer_request(std::string_view request, const Table& table, Index partition);

// An empty answer stands for a partition without rows.
std::string merge_answers(std::string_view request, const std::vector<std::string>& answers);

}  // namespace gdcore
