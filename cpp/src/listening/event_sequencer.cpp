#include "listening/event_sequencer.hpp"

#include <algorithm>
#include <utility>

namespace yeanay::listening {
namespace {

// One second of audio ends at most this many utterances: two that were open or undecided before it,
// and others that each need speech and a pause.
constexpr std::size_t kMaxEventsPerSecond = 6;
// An early stop needs a word and a pause, or a new utterance, since the previous one.
constexpr std::size_t kMaxEarlyStopsPerSecond = 4;
// A pause that ends an utterance is longer, so closer events are parts of one stretch of speech.
constexpr double kMinGapSeconds = 0.2;

}  // namespace

EventSequencer::EventSequencer(ResponseWindows& windows)
    : windows_(windows), ready_(kMaxEventsPerSecond + kMaxEarlyStopsPerSecond) {
  for (Event& event : std::span(ready_).first(kMaxEventsPerSecond)) event.reserve();
}

void EventSequencer::reserve_backlog() {
  for (Pending& pending : pending_) pending.event.reserve();
}

// Only the slots for utterances have memory reserved, so a slot of the right kind is swapped in.
Event* EventSequencer::find_ready_slot(bool has_features) {
  const auto slot = ready_.begin() + ready_count_;
  const auto match = std::find_if(slot, ready_.end(), [&](const Event& event) {
    return (event.description.values.capacity() > 0) == has_features;
  });
  if (match == ready_.end()) return nullptr;
  if (match != slot) std::swap(*match, *slot);
  return &*slot;
}

Event& EventSequencer::get_next_ready_slot(bool has_features) {
  if (Event* const slot = find_ready_slot(has_features)) return *slot;
  ready_.emplace_back();
  if (has_features) ready_.back().reserve();
  return *find_ready_slot(has_features);
}

Event& EventSequencer::append_early_stop() {
  Event& event = get_next_ready_slot(false);
  ++ready_count_;
  return event;
}

Event& EventSequencer::prepare() {
  if (committed_count_ - delivered_count_ == pending_.size()) deliver_oldest();
  return get_next_ready_slot();
}

void EventSequencer::commit(const Delivery& delivery, TranscriptionWorker* worker,
                            std::optional<std::uint64_t> job) {
  if (worker) worker_ = worker;
  if (worker && !job) ++overload_count;
  if (!job && committed_count_ == delivered_count_) return accept_ready_slot(delivery);
  Pending& pending = pending_[committed_count_++ % pending_.size()];
  pending.event = ready_[ready_count_];
  pending.delivery = delivery;
  pending.job = job;
}

bool EventSequencer::is_ready(const Pending& pending) const {
  return !pending.job || worker_->is_done(*pending.job);
}

void EventSequencer::drain() {
  while (delivered_count_ < committed_count_) {
    while (!is_ready(pending_[delivered_count_ % pending_.size()])) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    deliver_oldest();
  }
}

void EventSequencer::deliver_oldest() {
  const Pending& pending = pending_[delivered_count_++ % pending_.size()];
  Event& event = get_next_ready_slot();
  event = pending.job && is_ready(pending) ? worker_->get_event(*pending.job) : pending.event;
  if (pending.job) {
    overload_count += !event.description.has_transcript;
    worker_->release(*pending.job);
  }
  accept_ready_slot(pending.delivery);
}

void EventSequencer::accept_ready_slot(const Delivery& delivery) {
  const auto& [window, stop_threshold] = delivery;
  Event& event = ready_[ready_count_];
  event.is_final = true;
  event.is_stop = event.stop_probability > stop_threshold;
  event.answer = window && event.reward != 0 && windows_.resolve(*window, event.reward);
  // The endpointer splits speech where a closer voice seems to begin. Both parts contain the audio
  // around the split, so one word can be detected in each.
  const bool is_repeat = event.reward != 0 && event.reward == last_reward_ && !event.answer &&
                         event.start < last_end_ + kMinGapSeconds;
  const bool is_new_stop = event.is_stop && !was_stop_;
  ready_count_ += !is_repeat || is_new_stop;
  last_reward_ = event.reward;
  was_stop_ = event.is_stop;
  if (is_repeat) event.reward = 0;
  last_end_ = event.end;
}

Events EventSequencer::collect(double undecided_time) {
  while (delivered_count_ < committed_count_) {
    const Pending& oldest = pending_[delivered_count_ % pending_.size()];
    if (!is_ready(oldest) || !find_ready_slot(true)) {
      undecided_time = oldest.event.start;
      break;
    }
    deliver_oldest();
  }
  windows_.expire(undecided_time);
  return {ready_.data(), std::exchange(ready_count_, 0)};
}

}  // namespace yeanay::listening
