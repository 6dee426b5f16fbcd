/// @file
/// Credit assignment: which earlier actions a delayed reward refers to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "yeanay/error.hpp"
#include "yeanay/event.hpp"

namespace yeanay {

/// One action's fraction of a reward.
struct Credit {
  std::uint64_t action_id;  ///< The id that was passed to CreditAssigner::add_action().
  double weight;            ///< In (0, 1].
};

/// Distributes feedback over the actions that preceded it, as in Knox and Stone's TAMER.
///
/// The delay from an action to the start of its feedback is taken to be uniformly distributed
/// between min_delay() and max_delay(). An action with a duration is weighted by the fraction of
/// that range that it overlaps, and an instantaneous action inside the range by 1. The weights are
/// then normalised.
///
/// Times are in seconds on the events' clock, and actions may overlap or be added in any order.
/// Only one thread at a time may use an assigner.
class YEANAY_API CreditAssigner {
 public:
  /// The default number of stored actions.
  static constexpr std::size_t kDefaultCapacity = 4096;

  /// Allocates the history of actions.
  /// @param min_delay The minimum delay in seconds, at least 0.
  /// @param max_delay The maximum delay in seconds, above `min_delay` and at most 3600.
  /// @param capacity The number of stored actions, from 1 to 10,000,000. It must cover `max_delay`
  /// plus the longest utterance, because an event arrives only after its utterance has ended.
  /// @throws Error If an argument is out of range.
  explicit CreditAssigner(double min_delay = 0.2, double max_delay = 2,
                          std::size_t capacity = kDefaultCapacity);

  /// Stores an action. If the history is full, the stored action that ended first is dropped.
  /// @param action_id Any number. It need not be unique.
  /// @param time The start of the action, such as Stream::time().
  /// @param end_time No value for an instantaneous action, or infinity for one that lasts until
  /// end_action().
  /// @return The id of the dropped action, if any.
  /// @throws Error If `time` is not finite, or `end_time` is NaN or less than `time`.
  std::optional<std::uint64_t> add_action(std::uint64_t action_id, double time,
                                          std::optional<double> end_time = std::nullopt);
  /// Ends every action with this id whose end time is infinity.
  /// @param action_id The id.
  /// @param time The end time.
  /// @throws Error If there is no such action, or `time` is not finite or precedes its start.
  void end_action(std::uint64_t action_id, double time);
  /// Removes all actions.
  void clear() { actions_.clear(); }

  /// Returns the actions that feedback refers to, in the order of their start times. The weights
  /// sum to 1, unless the result is empty.
  /// @param feedback_time The start of the feedback.
  /// @throws Error If `feedback_time` is not finite.
  std::vector<Credit> assign_credit(double feedback_time) const;
  /// Returns assign_credit() of Event::start. Multiply each weight by Event::reward.
  /// @param event The feedback.
  std::vector<Credit> assign_credit(const Event& event) const { return assign_credit(event.start); }

  /// Returns the minimum delay in seconds.
  double min_delay() const { return min_delay_; }
  /// Returns the maximum delay in seconds.
  double max_delay() const { return max_delay_; }
  /// Returns the maximum number of stored actions.
  std::size_t capacity() const { return capacity_; }
  /// Returns the number of stored actions.
  std::size_t size() const { return actions_.size(); }

 private:
  struct Action {
    std::uint64_t id, sequence_number;
    double start, end;
  };
  static bool ends_later(const Action& first, const Action& second);

  double min_delay_, max_delay_;
  std::size_t capacity_;
  std::uint64_t added_count_ = 0;
  std::vector<Action> actions_;  // a heap with the earliest end at the front
};

}  // namespace yeanay
