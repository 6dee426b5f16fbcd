#pragma once

#include "listening/response_windows.hpp"
#include "listening/transcription.hpp"
#include "yeanay/stream.hpp"

namespace yeanay::listening {

/// Holds a stream's events until their transcripts are ready, delivers them in order, and resolves
/// the response windows with them. It belongs to the audio thread.
class EventSequencer {
 public:
  /// What is decided about an event only when it is delivered.
  struct Delivery {
    std::optional<std::uint64_t> window;  // the response window in which it starts
    float stop_threshold = 1;
  };

  explicit EventSequencer(ResponseWindows& windows);

  /// Reserves memory for events that wait for a worker. Another thread may call this, before the
  /// first commit() with a job.
  void reserve_backlog();

  /// Returns the event to fill in before commit(). If too many are waiting, the oldest is first
  /// delivered without its transcript.
  Event& prepare();
  /// Appends the prepared event. If `job` has a value, the worker's result will replace it.
  void commit(const Delivery& delivery, TranscriptionWorker* worker,
              std::optional<std::uint64_t> job);

  /// Appends an event that is delivered ahead of all waiting ones, and returns it to be filled in.
  Event& append_early_stop();

  /// Blocks until the worker has finished every committed event.
  void drain();

  /// Returns the events that are ready. No utterance that has yet to be committed may start before
  /// `undecided_time`.
  Events collect(double undecided_time);

  /// The number of events that were delivered without the transcript that they should have had.
  std::atomic<std::uint64_t> overload_count{0};

 private:
  struct Pending {
    Event event;
    Delivery delivery;
    std::optional<std::uint64_t> job;
  };

  bool is_ready(const Pending& pending) const;
  /// Returns the slot, with memory reserved for features or without, or null if none is left.
  Event* find_ready_slot(bool has_features);
  Event& get_next_ready_slot(bool has_features = true);
  /// Delivers the event in that slot, unless it repeats the previous one.
  void accept_ready_slot(const Delivery& delivery);
  void deliver_oldest();

  ResponseWindows& windows_;
  TranscriptionWorker* worker_ = nullptr;
  std::array<Pending, TranscriptionWorker::kCapacity + 1> pending_;  // a ring buffer
  std::uint64_t committed_count_ = 0, delivered_count_ = 0;
  std::vector<Event> ready_;
  std::size_t ready_count_ = 0;
  int last_reward_ = 0;
  double last_end_ = 0;
  bool was_stop_ = false;
};

}  // namespace yeanay::listening
