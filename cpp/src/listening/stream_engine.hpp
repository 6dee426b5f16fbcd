#pragma once

#include <atomic>
#include <cmath>
#include <mutex>

#include "listening/event_sequencer.hpp"
#include "listening/preprocessor.hpp"
#include "listening/realtime_swap.hpp"
#include "listening/stops.hpp"
#include "listening/utterance_encoder.hpp"

namespace yeanay {

/// The state behind a Stream. Any thread may use the public data members, as their comments allow.
class Stream::Engine : private vad::UtteranceSink {
 public:
  Engine(const Model& model, int rate, int channels, StreamMode mode);

  /// The audio calls. `playback` is mono, and may be null.
  template <class Sample>
  Events push(const Sample* samples, const Sample* playback, std::size_t frames);
  Events skip(std::uint64_t frames);
  Events finish();

  /// Requires control_mutex.
  void switch_model(const Model& model);
  void enable_playback() { preprocessor_.allocate_canceller(); }
  std::uint64_t get_overload_count() const { return sequencer_.overload_count; }
  double to_seconds(std::uint64_t frames) const { return double(frames) / rate; }

  const int rate, channels;
  std::atomic<std::uint64_t> clock{0};  // audio frames pushed and skipped
  std::atomic<bool> speaking{false}, muted{false}, was_muted{false}, early_stop{true};
  std::atomic<float> threshold{std::nanf("")}, stop_threshold{listening::kDefaultStopThreshold};
  std::atomic<double> mute_tail{0.65};
  std::atomic<int> playback_channel{0};  // counted from 1
  listening::ResponseWindows response_windows;
  listening::PlaybackQueue playback_queue;

  std::mutex control_mutex;  // never locked by the audio calls
  Model latest_model;        // requires control_mutex

 private:
  /// A model with its preallocated inference state.
  struct Workspace {
    explicit Workspace(const Model& source_model)
        : model(source_model), encoder(model.data()), classifier(model.data()) {}

    Model model;
    listening::UtteranceEncoder encoder;
    listening::Classifier classifier;
  };

  void start_worker_for(const Model& model);

  void synchronize_playback(std::uint64_t frames);
  template <class Sample>
  void process_audio(const Sample* samples, const Sample* playback, std::size_t frames);
  bool skip_if_muted(std::uint64_t frames);
  void register_loss(std::uint64_t frames);
  void interrupt(std::uint64_t frames);
  Events collect_events();
  double to_stream_seconds(std::int64_t vad_frame) const;
  double to_end_seconds(std::int64_t vad_frame) const;

  bool is_response_expected(std::int64_t vad_frame) const override;
  void begin_utterance(std::int64_t first_frame) override;
  void accept_frame(const vad::Frame& frame, vad::FrameType type) override;
  void preview_frame(const vad::Frame& frame) override;
  void end_utterance(const vad::Segment& segment) override;
  decision::Context get_context(const vad::Segment& segment, double start, bool is_in_window) const;
  void update_stop();
  void report_stop();

  const StreamMode mode_;
  listening::EventSequencer sequencer_;
  listening::RealtimeSwap<Workspace> workspaces_;
  std::optional<listening::TranscriptionWorker> worker_;
  std::shared_ptr<const vad::VadWeights> vad_weights_;
  vad::Vad vad_;
  listening::Preprocessor preprocessor_;
  kernels::Floats microphone_, playback_;  // mono scratch space

  std::uint64_t vad_origin_ = 0;   // the clock at the VAD's frame 0
  std::uint64_t lost_frames_ = 0;  // of the loss that ends at the clock; not yet concealed
  std::uint64_t muted_playback_end_ = 0, tail_end_ = 0;  // clock values; set by each mute
  double non_feedback_end_ = -HUGE_VAL;                  // seconds; of the last non-keyword
  std::int64_t first_frame_ = 0;                         // of the open utterance, with its context
  double early_stop_end_ = -HUGE_VAL;                    // seconds; of the last early stop
  kws::StopMatch stop_;                                  // of the open utterance
  bool has_early_stop_ = false;                          // in the open utterance
  std::atomic<bool> busy_{false};
};

}  // namespace yeanay
