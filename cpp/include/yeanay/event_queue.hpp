/// @file
/// A queue that passes events from an audio thread to a control thread.
#pragma once

#include <atomic>
#include <vector>

#include "yeanay/event.hpp"

namespace yeanay {

/// A wait-free, fixed-capacity queue for one producer thread and one consumer thread.
class EventQueue {
 public:
  /// Preallocates about 140 kB per slot.
  /// @param capacity The maximum number of queued events.
  explicit EventQueue(std::size_t capacity = 8) : slots_(capacity) {
    for (Event& slot : slots_) slot.reserve();
  }

  /// Copies an event into the queue. For an event from a stream, it neither locks nor allocates.
  /// @param event The event to append.
  /// @return False if the queue is full, in which case the event is dropped.
  bool push(const Event& event) {
    if (push_count_ - pop_count_ == slots_.size()) return false;
    slots_[push_count_ % slots_.size()] = event;
    ++push_count_;
    return true;
  }

  /// Removes the oldest event from the queue.
  /// @param[out] event Receives a copy of it.
  /// @return False if the queue is empty, in which case `event` is unchanged.
  bool pop(Event& event) {
    if (push_count_ == pop_count_) return false;
    event = slots_[pop_count_ % slots_.size()];
    ++pop_count_;
    return true;
  }

 private:
  std::vector<Event> slots_;
  std::atomic<std::uint64_t> push_count_{0}, pop_count_{0};
};

}  // namespace yeanay
