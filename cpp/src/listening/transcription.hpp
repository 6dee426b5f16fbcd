// Transcribes a stream's utterances, on the calling thread or on a worker thread.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "listening/classifier.hpp"

namespace yeanay::listening {

/// Sets the event's transcript from 16 kHz `samples`. Requires a model with a transcriber.
void transcribe_utterance(const ModelData& data, std::span<const float> samples, Event& event);

/// Transcribes and classifies utterances in order, on its own thread. The other members belong to
/// one audio thread, and do not lock, allocate or make a system call.
class TranscriptionWorker {
 public:
  static constexpr std::uint64_t kCapacity = 4;

  TranscriptionWorker();
  ~TranscriptionWorker();

  /// Queues a copy of the event. Returns the job's number, or nullopt if all slots are in use.
  std::optional<std::uint64_t> try_submit(const Model& model, const Event& event,
                                          std::span<const float> samples,
                                          const decision::Context& context,
                                          std::optional<float> threshold);
  bool is_done(std::uint64_t job) const { return job < completed_count_; }
  /// Requires is_done(job), and that the job has not been released.
  const Event& get_event(std::uint64_t job) const { return jobs_[job % kCapacity].event; }
  /// Declares that the events of this job and of earlier ones are no longer needed.
  void release(std::uint64_t job) { released_count_ = job + 1; }

 private:
  struct Job {
    std::optional<Model> model;  // the worker resets it, so that the audio thread frees nothing
    Event event;
    std::vector<float> samples;
    decision::Context context;
    std::optional<float> threshold;
  };

  void run();

  std::array<Job, kCapacity> jobs_;
  std::atomic<std::uint64_t> submitted_count_{0}, completed_count_{0};
  std::uint64_t released_count_ = 0;
  std::mutex mutex_;
  std::condition_variable stop_signal_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace yeanay::listening
