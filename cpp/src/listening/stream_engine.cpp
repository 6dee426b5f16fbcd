#include "listening/stream_engine.hpp"

#include <algorithm>
#include <utility>

#include "base/make_error.hpp"
#include "listening/single_caller_guard.hpp"
#include "listening/validation.hpp"
#include "signal/samples.hpp"

namespace yeanay {
namespace {

using namespace vad;
using namespace listening;

constexpr std::uint64_t kClockLimit = std::uint64_t(1) << 63;

// Playback is assumed to end within this fraction of the mute tail, and its reverberation within
// the rest. A segment that starts within kMaxPlaybackOnsetFrames VAD frames of unmuting is treated
// as playback.
constexpr double kPlaybackFraction = 0.7;
constexpr int kMaxPlaybackOnsetFrames = 5;
constexpr double kSentencePauseSeconds = 0.55;  // a longer pause ends a sentence

/// Adds the channel at `playback_index` to `playback`, and averages the others into `microphone`.
template <class Sample>
void split_channels(std::span<const Sample> samples, int channel_count, int playback_index,
                    float* microphone, float* playback) {
  const float scale = std::is_integral_v<Sample> ? 1.0f / 32768 : 1.0f;
  for (std::size_t offset = 0; offset < samples.size(); offset += channel_count) {
    float sum = 0;
    for (int index = 0; index < channel_count; ++index) {
      if (index != playback_index) sum += samples[offset + index];
    }
    *microphone++ = scale / (channel_count - 1) * sum;
    *playback++ += scale * samples[offset + playback_index];
  }
}

}  // namespace

Stream::Engine::Engine(const Model& model, int rate, int channels, StreamMode mode)
    : rate(rate),
      channels(channels),
      latest_model(model),
      mode_(mode),
      sequencer_(response_windows),
      workspaces_(Workspace(model)),
      vad_weights_(model.data().vad),
      vad_(*vad_weights_, signal::kSampleRate, *this),
      preprocessor_(rate, playback_queue, vad_),
      microphone_(Preprocessor::kMaxChunkFrames),
      playback_(Preprocessor::kMaxChunkFrames) {
  signal::check_channel_count(channels);
  kernels::active();  // the first call takes a lock
  start_worker_for(model);
}

void Stream::Engine::switch_model(const Model& model) {
  start_worker_for(model);
  workspaces_.publish(Workspace(model));
  latest_model = model;
}

/// The audio thread reads `worker_` only once it has received a model with a transcriber.
void Stream::Engine::start_worker_for(const Model& model) {
  if (mode_ == StreamMode::kBlocking || !model.transcriber() || worker_) return;
  sequencer_.reserve_backlog();
  worker_.emplace();
}

template <class Sample>
Events Stream::Engine::push(const Sample* samples, const Sample* playback, std::size_t frames) {
  const SingleCallerGuard guard(busy_);
  validate_sample_pointer(samples, frames);
  const kernels::FlushDenormals flush;
  synchronize_playback(frames);
  if (skip_if_muted(frames)) return collect_events();
  if (!signal::are_samples_valid(std::span(samples, frames * channels)) ||
      !signal::are_samples_valid(std::span(playback, playback ? frames : 0))) {
    interrupt(frames);
    throw Error(signal::kInvalidSamplesMessage);
  }
  const std::size_t tail_frames = std::min<std::uint64_t>(
      frames, muted_playback_end_ - std::min(muted_playback_end_, clock.load()));
  if (tail_frames > 0) {
    process_audio(samples, playback, tail_frames);
    if (clock == muted_playback_end_ &&
        vad_.endpointer().get_first_undecided_frame() <= kMaxPlaybackOnsetFrames) {
      interrupt(0);
    }
  }
  process_audio(samples + tail_frames * channels, playback ? playback + tail_frames : nullptr,
                frames - tail_frames);
  return collect_events();
}

template Events Stream::Engine::push(const float*, const float*, std::size_t);
template Events Stream::Engine::push(const std::int16_t*, const std::int16_t*, std::size_t);

Events Stream::Engine::skip(std::uint64_t frames) {
  const SingleCallerGuard guard(busy_);
  if (frames >= kClockLimit || clock + frames >= kClockLimit) {
    throw make_error("the gap must be from 0 to ", kClockLimit - 1 - clock, " frames, got ",
                     std::int64_t(frames));
  }
  const kernels::FlushDenormals flush;
  synchronize_playback(frames);
  if (frames > 0 && !skip_if_muted(frames)) register_loss(frames);
  return collect_events();
}

Events Stream::Engine::finish() {
  const SingleCallerGuard guard(busy_);
  const kernels::FlushDenormals flush;
  interrupt(0);
  vad_.reset_background_level();
  sequencer_.drain();
  return collect_events();
}

/// Applies other threads' playback before the clock advances by `frames`. A call that leaves the
/// clock unchanged must not, because the clock alone has to tell when the playback took effect.
void Stream::Engine::synchronize_playback(std::uint64_t frames) {
  if (frames == 0) return;
  playback_queue.synchronize(clock, clock + frames);
  if (playback_queue.has_started()) preprocessor_.start_canceller();
}

template <class Sample>
void Stream::Engine::process_audio(const Sample* samples, const Sample* playback,
                                   std::size_t frames) {
  if (frames == 0) return;
  const int playback_index = playback_channel - 1;
  const bool has_playback = playback || playback_index >= 0;
  if (has_playback) preprocessor_.start_canceller();
  clock += frames;
  if (lost_frames_ > 0) preprocessor_.accept_loss(std::exchange(lost_frames_, 0));
  for (std::size_t offset = 0; offset < frames; offset += microphone_.size()) {
    const std::size_t count = std::min(microphone_.size(), frames - offset);
    const std::span interleaved(samples + offset * channels, count * channels);
    if (playback) signal::downmix(std::span(playback + offset, count), 1, playback_.data());
    if (playback_index < 0) {
      signal::downmix(interleaved, channels, microphone_.data());
    } else {
      if (!playback) std::fill_n(playback_.begin(), count, 0.0f);
      split_channels(interleaved, channels, playback_index, microphone_.data(), playback_.data());
    }
    preprocessor_.accept_waveform({microphone_.data(), count},
                                  {playback_.data(), has_playback ? count : 0});
  }
  speaking = vad_.endpointer().is_speaking() && clock > tail_end_;
}

/// If the stream is muted, advances the clock by `frames` and returns true. Any mute since the
/// previous call ends the open utterance and restarts the mute tail.
bool Stream::Engine::skip_if_muted(std::uint64_t frames) {
  const bool is_muted = muted;
  if (!was_muted.exchange(false) && !is_muted) return false;
  interrupt(is_muted ? frames : 0);
  const double tail_frames = mute_tail * rate;
  muted_playback_end_ = clock + std::uint64_t(kPlaybackFraction * tail_frames);
  tail_end_ = clock + std::uint64_t(tail_frames);
  return is_muted;
}

/// A loss is concealed only when audio follows it, because further skip() calls may lengthen it.
void Stream::Engine::register_loss(std::uint64_t frames) {
  const std::uint64_t loss_start = clock - lost_frames_;
  if (loss_start == vad_origin_ || loss_start < muted_playback_end_ ||
      to_seconds(lost_frames_ + frames) > Preprocessor::kMaxLossSeconds) {
    return interrupt(frames);
  }
  lost_frames_ += frames;
  clock += frames;
}

/// Ends the open utterance, and restarts the VAD after a gap of `frames`.
void Stream::Engine::interrupt(std::uint64_t frames) {
  if (clock != vad_origin_) preprocessor_.finish();
  preprocessor_.skip(std::exchange(lost_frames_, 0) + frames);
  vad_origin_ = clock += frames;
  speaking = false;
}

Events Stream::Engine::collect_events() {
  return sequencer_.collect(to_stream_seconds(vad_.endpointer().get_first_undecided_frame()));
}

double Stream::Engine::to_stream_seconds(std::int64_t vad_frame) const {
  return to_seconds(vad_origin_) + Frame::to_seconds(vad_frame);
}

/// The VAD pads its last frame, which may therefore end after the audio.
double Stream::Engine::to_end_seconds(std::int64_t vad_frame) const {
  return std::min(to_stream_seconds(vad_frame), to_seconds(clock - lost_frames_));
}

bool Stream::Engine::is_response_expected(std::int64_t vad_frame) const {
  return response_windows.find(to_stream_seconds(vad_frame)).has_value();
}

void Stream::Engine::begin_utterance(std::int64_t first_frame) {
  workspaces_.acquire_latest();
  workspaces_.current().encoder.reset();
  first_frame_ = first_frame;
  stop_ = {};
  has_early_stop_ = false;
}

void Stream::Engine::accept_frame(const Frame& frame, FrameType type) {
  workspaces_.current().encoder.accept_frame(frame, type);
}

void Stream::Engine::preview_frame(const Frame& frame) {
  workspaces_.current().encoder.preview_frame(frame, early_stop && !has_early_stop_);
  update_stop();
  if (early_stop) report_stop();
}

/// Keeps the open utterance's most probable stop, of those that the robot cannot have said.
void Stream::Engine::update_stop() {
  std::optional<kws::StopMatch> stop = workspaces_.current().encoder.pop_stop();
  if (!stop || stop->probability <= stop_.probability) return;
  stop->start_frame += first_frame_;
  stop->end_frame += first_frame_;
  if (to_end_seconds(stop->end_frame) > to_seconds(tail_end_) &&
      !preprocessor_.is_echo(stop->start_frame, stop->end_frame)) {
    stop_ = *stop;
  }
}

/// Reports that stop in an event of its own, at most once.
void Stream::Engine::report_stop() {
  if (has_early_stop_ || stop_.probability <= stop_threshold) return;
  has_early_stop_ = true;
  const Span span{to_stream_seconds(stop_.start_frame), to_end_seconds(stop_.end_frame)};
  // The two parts of a split utterance overlap, and may both contain the word.
  if (span.start < std::exchange(early_stop_end_, span.end)) return;
  fill_early_stop(workspaces_.current().model.data(), stop_, span, sequencer_.append_early_stop());
}

decision::Context Stream::Engine::get_context(const Segment& segment, double start,
                                              bool is_in_window) const {
  // Background speech that preceded a mute is assumed to have continued during it.
  const double non_feedback_end =
      std::max(non_feedback_end_,
               segment.is_background ? to_seconds(muted_playback_end_) : non_feedback_end_);
  const bool follows_speech =
      !segment.is_foreground && start < non_feedback_end + kSentencePauseSeconds;
  const bool is_response = is_in_window && !(follows_speech && segment.is_background);
  return {.is_response = is_response, .is_continuation = follows_speech && !is_response};
}

void Stream::Engine::end_utterance(const Segment& segment) {
  const double end = to_end_seconds(segment.end_frame);
  auto& [model, encoder, classifier] = workspaces_.current();
  if (end <= to_seconds(tail_end_) || !encoder.verify_speech(segment)) return;
  update_stop();
  const bool is_echo = preprocessor_.is_echo(segment.start_frame, segment.end_frame);
  if (early_stop || is_echo) report_stop();
  if (is_echo) return;
  Event& event = sequencer_.prepare();
  event.start = to_stream_seconds(segment.start_frame);
  event.end = end;
  encoder.extract_features(event);
  event.stop_probability = stop_.probability;
  const EventSequencer::Delivery delivery{response_windows.find(event.start),
                                          has_early_stop_ ? 1 : stop_threshold.load()};
  const decision::Context context = get_context(segment, event.start, delivery.window.has_value());
  const float stored_threshold = threshold;
  const auto threshold_override =
      std::isnan(stored_threshold) ? std::nullopt : std::optional(stored_threshold);

  // The result without a transcript is the fallback under overload. It also sets the next
  // utterance's context, which therefore does not depend on the worker's timing or the override.
  const bool is_by_words = classifier.classify(context, threshold_override, event);
  if (!is_by_words || event.confidence < model.threshold()) non_feedback_end_ = event.end;
  if (model.transcriber() && mode_ == StreamMode::kRealTime) {
    return sequencer_.commit(
        delivery, &*worker_,
        worker_->try_submit(model, event, encoder.samples(), context, threshold_override));
  }
  if (model.transcriber()) {
    transcribe_utterance(model.data(), encoder.samples(), event);
    classifier.classify(context, threshold_override, event);
  }
  sequencer_.commit(delivery, nullptr, std::nullopt);
}

}  // namespace yeanay
