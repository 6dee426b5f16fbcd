#include "yeanay/credit_assigner.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/check_range.hpp"

namespace yeanay {
namespace {

constexpr double kMaxDelaySeconds = 3600;
constexpr std::size_t kMaxCapacity = 10'000'000;
/// Exceeds the rounding error of Unix time in a double, so that 1.2 - 1.0 counts as a delay of 0.2.
constexpr double kToleranceSeconds = 1e-6;

void check_finite(std::string_view name, double seconds) {
  if (!std::isfinite(seconds)) throw make_error(name, " must be finite, got ", seconds);
}

void check_end_time(double start_time, double end_time) {
  if (!(end_time >= start_time)) {
    throw make_error("the end time must be at least the action's start time (", start_time,
                     "), got ", end_time);
  }
}

/// Returns the unnormalised weight of `action`. `range` holds the times that feedback can refer to.
double compute_weight(Span action, Span range) {
  const double overlap = std::min(action.end, range.end) - std::max(action.start, range.start);
  if (action.end - action.start <= kToleranceSeconds) return overlap >= -kToleranceSeconds;
  return overlap > kToleranceSeconds ? overlap / (range.end - range.start) : 0;
}

}  // namespace

CreditAssigner::CreditAssigner(double min_delay, double max_delay, std::size_t capacity)
    : min_delay_(min_delay), max_delay_(max_delay), capacity_(capacity) {
  check_range("min_delay", min_delay, 0, kMaxDelaySeconds);
  check_range("max_delay", max_delay, 0, kMaxDelaySeconds);
  if (max_delay <= min_delay) {
    throw make_error("max_delay must exceed min_delay (", min_delay, "), got ", max_delay);
  }
  check_range("capacity", capacity, 1, kMaxCapacity);
  actions_.reserve(capacity);
}

bool CreditAssigner::ends_later(const Action& first, const Action& second) {
  return std::tie(first.end, first.sequence_number) > std::tie(second.end, second.sequence_number);
}

std::optional<std::uint64_t> CreditAssigner::add_action(std::uint64_t action_id, double time,
                                                        std::optional<double> end_time) {
  check_finite("time", time);
  check_end_time(time, end_time.value_or(time));
  std::optional<std::uint64_t> dropped_id;
  if (actions_.size() == capacity_) {
    dropped_id = actions_.front().id;
    std::ranges::pop_heap(actions_, ends_later);
    actions_.pop_back();
  }
  actions_.push_back({action_id, added_count_++, time, end_time.value_or(time)});
  std::ranges::push_heap(actions_, ends_later);
  return dropped_id;
}

void CreditAssigner::end_action(std::uint64_t action_id, double time) {
  check_finite("time", time);
  const auto is_match = [&](const Action& action) {
    return action.id == action_id && std::isinf(action.end);
  };
  if (std::ranges::none_of(actions_, is_match)) {
    throw make_error("action_id must be that of an action in progress, got ", action_id);
  }
  for (const Action& action : actions_) {
    if (is_match(action)) check_end_time(action.start, time);
  }
  for (Action& action : actions_) {
    if (is_match(action)) action.end = time;
  }
  std::ranges::make_heap(actions_, ends_later);
}

std::vector<Credit> CreditAssigner::assign_credit(double feedback_time) const {
  check_finite("the feedback's start time", feedback_time);
  const auto get_weight = [&](const Action& action) {
    return compute_weight({action.start, action.end},
                          {feedback_time - max_delay_, feedback_time - min_delay_});
  };
  std::vector<Action> credited_actions;
  for (const Action& action : actions_) {
    if (get_weight(action) > 0) credited_actions.push_back(action);
  }
  std::ranges::sort(credited_actions, {}, [](const Action& action) {
    return std::pair(action.start, action.sequence_number);
  });
  double total_weight = 0;
  for (const Action& action : credited_actions) total_weight += get_weight(action);
  std::vector<Credit> credits;
  for (const Action& action : credited_actions) {
    credits.push_back({action.id, get_weight(action) / total_weight});
  }
  return credits;
}

}  // namespace yeanay
