/// @file
/// Real-time classification of an audio stream.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "yeanay/model.hpp"

namespace yeanay {

/// A non-owning view of the events that an audio call completed. It is valid until the stream's
/// next audio call.
class Events {
 public:
  /// Creates a view of `count` contiguous events that start at `first`.
  Events(const Event* first, std::size_t count) : first_(first), count_(count) {}

  /// Returns a pointer to the first event.
  const Event* begin() const { return first_; }
  /// Returns a pointer past the last event.
  const Event* end() const { return first_ + count_; }
  /// Returns the number of events.
  std::size_t size() const { return count_; }
  /// Returns true if there are no events.
  bool empty() const { return count_ == 0; }
  /// Returns the event at `index`, which must be less than size().
  const Event& operator[](std::size_t index) const { return first_[index]; }

 private:
  const Event* first_;
  std::size_t count_;
};

/// How a stream runs its model's transcriber. Without a transcriber the modes are the same.
enum class StreamMode {
  /// A worker thread transcribes, and the audio calls never wait for it. An event comes with the
  /// first audio call after its transcript is ready. If four utterances are already waiting, the
  /// next is classified without a transcript; see Stream::overload_count().
  kRealTime,
  /// The audio call that ends an utterance transcribes it, so the events do not depend on timing.
  /// Use it for audio that arrives faster than real time, such as a file.
  kBlocking,
};

/// Finds and classifies the utterances of one audio source. The events do not depend on the chunk
/// sizes.
///
/// The audio calls are push(), skip() and finish(). Only one thread at a time may make them; a
/// concurrent call throws an Error. For chunks of up to one second they do not lock, perform I/O,
/// allocate or free, unless they throw. With a transcriber, that holds for push() and skip() in
/// StreamMode::kRealTime.
///
/// Any thread may call the other member functions at any time. However, threshold(), use(),
/// teach(), model(), enable_playback(), set_playback_channel(), push_playback() and
/// clear_playback() may lock and allocate, so do not call them from the audio thread.
class YEANAY_API Stream {
 public:
  /// Creates a stream whose clock starts at 0.
  /// @param model The model, which is copied.
  /// @param rate The sample rate in Hz, from 8000 to 192000.
  /// @param channels The number of interleaved channels, from 1 to 64. They are averaged.
  /// @param mode How the transcriber runs, if the model has one.
  /// @throws Error If `rate` or `channels` is out of range.
  Stream(const Model& model, int rate, int channels = 1, StreamMode mode = StreamMode::kRealTime);
  /// Moves a stream. The source may then only be destroyed or assigned to.
  Stream(Stream&&) noexcept;
  /// Moves a stream. The source may then only be destroyed or assigned to.
  Stream& operator=(Stream&&) noexcept;
  /// Discards an open utterance. Call finish() first to receive it.
  ~Stream();

  /// Processes a chunk of audio.
  /// @param samples `frames * channels()` interleaved samples, with full scale at 1.
  /// @param frames The number of samples per channel.
  /// @return The events of the utterances that ended, and any early stop.
  /// @throws Error If a sample is NaN, infinite or beyond 1e10. The chunk then counts as a gap, and
  /// the next call returns an utterance that the gap ended.
  Events push(const float* samples, std::size_t frames);
  /// Processes a chunk of 16-bit audio.
  /// @param samples `frames * channels()` interleaved samples.
  /// @param frames The number of samples per channel.
  /// @return The events of the utterances that ended.
  Events push(const std::int16_t* samples, std::size_t frames);
  /// Processes a chunk of audio, and cancels the echo of the robot's loudspeaker. The first chunk
  /// with playback allocates, unless enable_playback() has been called.
  /// @param samples `frames * channels()` interleaved samples, with full scale at 1.
  /// @param playback The `frames` mono samples that the loudspeaker was sent meanwhile, or null for
  /// silence. Their echo may follow them by up to 0.9 s, but must not precede them.
  /// @param frames The number of samples per channel.
  /// @return The events of the utterances that ended, and any early stop.
  /// @throws Error If a sample of either signal is invalid, as in the overload without playback.
  Events push(const float* samples, const float* playback, std::size_t frames);
  /// Processes a chunk of 16-bit audio with its playback, like the overload for floats.
  /// @param samples `frames * channels()` interleaved samples.
  /// @param playback `frames` mono samples, or null for silence.
  /// @param frames The number of samples per channel.
  /// @return The events of the utterances that ended, and any early stop.
  Events push(const std::int16_t* samples, const std::int16_t* playback, std::size_t frames);

  /// Reports lost audio, and advances the clock. A loss of up to 0.2 s, over consecutive calls, is
  /// concealed when the audio resumes. A longer one ends an open utterance.
  /// @param frames The number of lost samples per channel. 0 has no effect.
  /// @return The events of the utterances that ended.
  /// @throws Error If the clock would reach 2^63 frames.
  Events skip(std::uint64_t frames);

  /// Ends an open utterance, and waits for all pending transcripts. More audio may follow, and the
  /// clock continues.
  /// @return The events of the utterances that ended.
  Events finish();

  /// Allocates the echo canceller, so that push() with playback does not have to. The canceller
  /// starts with the first playback.
  void enable_playback();
  /// Declares that one channel of the audio is the playback. The others are averaged.
  /// @param channel From 1 to channels(), or 0 for none.
  /// @throws Error If `channel` is out of range, or is the only channel.
  void set_playback_channel(int channel);
  /// Returns the playback's channel, counted from 1, or 0 if there is none.
  int playback_channel() const;
  /// Queues audio that the loudspeaker is about to play, so that its echo is cancelled. It follows
  /// the audio that is already queued, or else starts now. It is added to any playback in push().
  /// @param samples Mono samples, with full scale at 1: a chunk, or a whole sentence.
  /// @param count The number of samples.
  /// @param rate Their sample rate in Hz, from 8000 to 192000.
  /// @return The time() at which the call took effect, which lies between two audio calls. The same
  /// call at that time reproduces the stream's events.
  /// @throws Error If `rate` or a sample is invalid, or the queue would exceed 600 seconds. Nothing
  /// is queued then.
  double push_playback(const float* samples, std::size_t count, int rate);
  /// Queues 16-bit playback, like the overload for floats.
  /// @param samples Mono samples.
  /// @param count The number of samples.
  /// @param rate Their sample rate in Hz, from 8000 to 192000.
  /// @return The time() at which the call took effect.
  /// @throws Error If `rate` is out of range, or the queue would exceed 600 seconds.
  double push_playback(const std::int16_t* samples, std::size_t count, int rate);
  /// Discards the queued playback. Call it after the loudspeaker has been cut off.
  /// @return The time() at which the call took effect.
  double clear_playback();
  /// Returns the duration of the queued playback that the stream has yet to reach.
  double queued_playback_seconds() const;

  /// Returns the sample rate in Hz.
  int rate() const;
  /// Returns the number of interleaved channels.
  int channels() const;
  /// Returns the stream's clock: the seconds of audio pushed and skipped so far.
  double time() const;
  /// Returns true during speech, from about 0.3 s after its onset, when the voice activity detector
  /// has confirmed it.
  bool speaking() const;

  /// Returns how many utterances were classified without a transcript because of overload.
  std::uint64_t overload_count() const;

  /// Mutes or unmutes the stream, for example while the robot speaks. A muted stream ends its open
  /// utterance at the next push(), and ignores audio. The clock continues.
  /// @param muted True to mute.
  void set_muted(bool muted);
  /// Returns true if the stream is muted.
  bool muted() const;
  /// Sets how long the robot's voice may remain audible after unmuting, because of playback latency
  /// and reverberation. An utterance that ends within this time is dropped.
  /// @param seconds From 0 to 60. The default is 0.65.
  /// @throws Error If `seconds` is out of range.
  void set_mute_tail(double seconds);
  /// Returns the mute tail in seconds.
  double mute_tail() const;

  /// Opens a response window at the current time. Call it after the robot asks or acts. The first
  /// non-zero reward that starts in the window becomes its outcome. An earlier window ends now, but
  /// still receives an utterance that has started in it.
  /// @param seconds The window's duration, from 0 to 3600.
  /// @return The window's id. Ids count from 1.
  /// @throws Error If `seconds` is out of range.
  std::uint64_t expect(double seconds);
  /// Returns the result of one of the last 256 response windows, as outcome() does for the latest.
  /// @param window_id An id from expect(). For any other value the result is 0.
  std::optional<int> outcome(std::uint64_t window_id) const;
  /// Returns the result of the latest response window: +1 or -1, 0 if it closed without a reward or
  /// none was opened, or no value while it is pending.
  std::optional<int> outcome() const;

  /// Overrides Model::threshold(), below which the label is "unsure". Nothing else changes.
  /// @param threshold From 0 to 1, or no value to use the current model's threshold.
  /// @throws Error If `threshold` is out of range.
  void set_threshold(std::optional<float> threshold);
  /// Returns the value from set_threshold(), or else the current model's threshold.
  float threshold() const;

  /// Sets the value that Event::stop_probability must exceed for Event::is_stop.
  /// @param threshold From 0 to 1, or no value for the default of 0.5. With 1 there are no stops.
  /// @throws Error If `threshold` is out of range.
  void set_stop_threshold(std::optional<float> threshold);
  /// Returns the stop threshold.
  float stop_threshold() const;
  /// Selects when a stop is reported.
  /// @param is_enabled With true, the default, a stop is reported at once in an additional event;
  /// see Event::is_final. With false it is reported in its utterance's event.
  void set_early_stop(bool is_enabled);
  /// Returns true if a stop is reported before its utterance ends.
  bool early_stop() const;

  /// Switches to another model from the next utterance on. The voice activity detector remains that
  /// of the constructor's model.
  /// @param model The model, which is copied.
  void use(const Model& model);
  /// Atomically adapts the current model with Model::teach(), and switches to the result.
  /// Afterwards, model().conflicts() reports whether the lesson contradicts a phrase or lesson.
  /// @param event The utterance.
  /// @param label Its correct label.
  /// @param rule The adaptation rule.
  /// @param speaker The speaker, who is enrolled if new, or empty.
  /// @throws Error As Model::teach().
  void teach(const Event& event, std::string_view label, Rule rule = Rule::kRidge,
             std::string_view speaker = {});
  /// Returns the current model, including all lessons so far.
  Model model() const;

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace yeanay
