#include "vad/endpointer.hpp"

#include <algorithm>
#include <cmath>

#include "signal/constants.hpp"

namespace yeanay::vad {
namespace {

// For each of the Logits, the frames between the one that it describes and the newest one.
constexpr int kLowLatencyDelay = 3, kLookaheadDelay = 13, kForegroundDelay = 8;
// A shorter segment is never confirmed.
constexpr int kMinSpeechFrames = 4;
// Speech that a foreground speaker interrupts counts as an utterance from this length on.
constexpr int kMinInterruptedFrames = 12;
// The foreground level is the peak from this many frames before the scored frame to the newest one.
constexpr int kForegroundLookbackFrames = 5;
// A level drop is measured against the peak of this many frames before it.
constexpr int kWordFrames = 37;
constexpr int kLevelRiseFrames = 8;
// It holds the pending frames, the longest level drop of a rule, and kWordFrames.
constexpr int kRingSize = 76;
constexpr float kFrameSeconds = float(Frame::kSamples) / signal::kSampleRate;
constexpr EndpointRule kLengthRule{.min_utterance_length = kMaxSpeechFrames * kFrameSeconds};

// A reward waits until a correction, as in "yes... no", can no longer follow. The low-latency logit
// stays high during breath and reverberation, so the endpoint logit and the level measure the
// pause. The values minimise the latency of training speakers' words in rooms, provided that under
// 5% of their pairs with pauses of 50 to 300 ms are split.
constexpr EndpointRule kKeywordRules[] = {
    {.min_trailing_silence = 0.36f},
    {.min_endpoint_logit = 1,
     .min_level_drop_duration = 0.16f,
     .min_level_drop_db = 24,
     .max_level_rise_db = 6},
    {.min_endpoint_logit = -1,
     .min_level_drop_duration = 0.32f,
     .min_level_drop_db = 27,
     .max_level_rise_db = 4},
    {.min_trailing_silence = 0.24f,
     .min_endpoint_logit = 0,
     .min_level_drop_duration = 0.4f,
     .min_level_drop_db = 12,
     .max_level_rise_db = 2},
    {.min_level_drop_duration = 0.4f, .min_level_drop_db = 26, .max_level_rise_db = 4},
    kLengthRule,
};
constexpr EndpointRule kToneOnlyRules[] = {{.min_trailing_silence = 0.22f}, kLengthRule};

int to_frames(float seconds) { return int(seconds / kFrameSeconds + 0.5f); }

/// Returns the level of the loudest mel band from about 300 Hz to 4 kHz, which excludes rumble.
float compute_speech_band_db(const Frame& frame) {
  const auto bands =
      std::span(frame.features[0]).subspan(signal::VoiceFeatures::kFirstBand + 9, 40);
  return *std::ranges::max_element(bands) / signal::kLogPowerPerDb;
}

Hysteresis read_hysteresis(const storage::Archive& archive, const std::string& prefix) {
  return {float(archive.scalar(prefix + "opens")), float(archive.scalar(prefix + "holds"))};
}

}  // namespace

EndpointerConfig::EndpointerConfig(const storage::Archive& archive)
    : speech(read_hysteresis(archive, "gate.")),
      accept_threshold(float(archive.scalar("gate.confirms"))),
      min_candidate_logit(float(archive.scalar("gate.suggests"))),
      foreground(read_hysteresis(archive, "gate.nearer_")),
      foreground_snr_db(read_hysteresis(archive, "gate.louder_")),
      db_per_logit(float(archive.scalar("gate.db_per_odds"))),
      rules(archive.has("match.allowance") ? std::span<const EndpointRule>(kKeywordRules)
                                           : kToneOnlyRules) {}

Endpointer::Endpointer(const EndpointerConfig& config, UtteranceSink& sink)
    : config_(config), sink_(sink), ring_buffer_(kRingSize) {}

Frame& Endpointer::get_frame_slot(std::int64_t index) { return ring_buffer_[index % kRingSize]; }

bool Endpointer::is_drained() const {
  return scored_count_ >= audio_end_ + kLowLatencyDelay && !is_open_;
}

void Endpointer::reset() {
  scored_count_ = emitted_count_ = 0;
  audio_end_ = kNoAudioEnd;
}

std::int64_t Endpointer::get_first_undecided_frame() const {
  return is_open_ ? segment_.start_frame
                  : std::max<std::int64_t>(scored_count_ - kLowLatencyDelay, 0);
}

void Endpointer::accept_logits(const Logits& logits) {
  const std::int64_t newest_frame = scored_count_++;
  std::int64_t frame = newest_frame - kLowLatencyDelay;
  if (frame < 0) return;
  if (frame < audio_end_) sink_.on_speech_probability(1 / (1 + std::exp(-logits.low_latency)));
  const std::int64_t lookahead_frame = newest_frame - kLookaheadDelay;
  if (lookahead_frame >= 0 && lookahead_frame < audio_end_) {
    sink_.on_lookahead_logit(logits.lookahead,
                             compute_speech_band_db(get_frame_slot(lookahead_frame)));
  }

  background_.accept_frame(compute_peak_db(frame, frame),
                           logits.low_latency > config_.speech.offset);
  if (!(is_open_ && segment_.is_foreground)) {
    background_db_ = background_.get_level_db(sink_.is_response_expected(frame));
  }
  const std::int64_t foreground_frame = newest_frame - kForegroundDelay;
  float foreground_score = logits.foreground;
  Hysteresis foreground = config_.foreground;
  if (background_db_) {
    const float level_db =
        compute_peak_db(foreground_frame - kForegroundLookbackFrames, newest_frame);
    foreground_score = level_db - *background_db_ + config_.db_per_logit * logits.foreground;
    foreground = config_.foreground_snr_db;
  }
  if (is_open_ && !segment_.is_foreground && foreground_score > foreground.onset &&
      foreground_frame < audio_end_) {
    start_foreground_segment(foreground_frame);
  }

  bool is_speech = logits.low_latency > (is_open_ ? config_.speech.offset : config_.speech.onset);
  if (is_open_ && segment_.is_foreground) {
    frame = foreground_frame;
    is_speech = foreground_score > foreground.offset && frame >= segment_.start_frame;
  }
  is_speech &= frame < audio_end_;
  if (is_speech && !is_open_) open_segment(frame);
  if (!is_open_) return;
  if (is_speech) emit_frames(segment_.end_frame = frame + 1, FrameType::kSpeech);
  preview_frames();

  if (lookahead_frame >= segment_.start_frame && lookahead_frame < segment_.end_frame &&
      segment_.end_frame - segment_.start_frame >= kMinSpeechFrames) {
    segment_.max_speech_logit = std::max(segment_.max_speech_logit, logits.lookahead);
    segment_.is_confirmed = segment_.max_speech_logit > config_.accept_threshold;
  }

  const auto applies = [&](const EndpointRule& rule) {
    return is_satisfied(rule, frame, logits.endpoint);
  };
  if (std::ranges::any_of(config_.rules, applies)) end_utterance();
}

/// `frame_index` is the frame that was decided last.
bool Endpointer::is_satisfied(const EndpointRule& rule, std::int64_t frame_index,
                              float endpoint_logit) const {
  const std::int64_t silence_frames = scored_count_ - kLowLatencyDelay - segment_.end_frame;
  if (std::max<std::int64_t>(silence_frames, 0) < to_frames(rule.min_trailing_silence) ||
      frame_index + 1 - segment_.start_frame < to_frames(rule.min_utterance_length) ||
      endpoint_logit < rule.min_endpoint_logit) {
    return false;
  }
  if (rule.min_level_drop_duration == 0) return true;
  const std::int64_t drop_start = scored_count_ - to_frames(rule.min_level_drop_duration);
  if (drop_start <= segment_.start_frame) return false;
  const std::int64_t newest_frame = scored_count_ - 1;
  const float newest_db = compute_peak_db(newest_frame, newest_frame);
  for (auto frame = std::max(newest_frame - kLevelRiseFrames, segment_.start_frame);
       frame < newest_frame; ++frame) {
    if (newest_db - compute_peak_db(frame, frame) > rule.max_level_rise_db) return false;
  }
  const float word_db =
      compute_peak_db(std::max(segment_.start_frame, drop_start - kWordFrames), drop_start - 1);
  return compute_peak_db(drop_start, scored_count_ - 1) < word_db - rule.min_level_drop_db;
}

/// Splits the open segment at `frame_index`, or relabels it if it has only just started.
void Endpointer::start_foreground_segment(std::int64_t frame_index) {
  const bool is_utterance = frame_index - segment_.start_frame >= kMinInterruptedFrames;
  if (is_utterance || (background_db_ && frame_index > segment_.start_frame)) {
    segment_.end_frame = std::min(segment_.end_frame, frame_index);
    sink_.end_utterance(is_utterance ? segment_
                                     : Segment{segment_.start_frame, segment_.end_frame});
    open_segment(frame_index);
  }
  segment_.is_foreground = true;
  segment_.has_background_speech = background_db_.has_value();
  segment_.is_background = false;
}

/// Returns the maximum level of the frames [first_frame, last_frame].
float Endpointer::compute_peak_db(std::int64_t first_frame, std::int64_t last_frame) const {
  constexpr int kEnergy = signal::VoiceFeatures::kEnergy;
  float log_energy = std::numeric_limits<float>::lowest();
  for (std::int64_t index = std::max<std::int64_t>(first_frame, 0); index <= last_frame; ++index) {
    const auto& features = ring_buffer_[index % kRingSize].features;
    log_energy = std::max(log_energy, (features[0][kEnergy] + features[1][kEnergy]) / 2);
  }
  return log_energy / signal::kLogPowerPerDb;
}

void Endpointer::open_segment(std::int64_t frame_index) {
  is_open_ = true;
  segment_ = {frame_index, frame_index};
  segment_.is_background = background_db_.has_value();
  emitted_count_ = std::max<std::int64_t>(frame_index - kLeadingContextFrames, 0);
  previewed_count_ = 0;
  sink_.begin_utterance(emitted_count_);
  emit_frames(frame_index - kLeadingPaddingFrames, FrameType::kContext);
  emit_frames(frame_index, FrameType::kPadding);
}

/// Passes the sink the frames before `end_frame` that it has not received yet.
void Endpointer::emit_frames(std::int64_t end_frame, FrameType type) {
  end_frame = std::min({end_frame, scored_count_, audio_end_});
  for (; emitted_count_ < end_frame; ++emitted_count_) {
    sink_.accept_frame(get_frame_slot(emitted_count_), type);
  }
}

void Endpointer::preview_frames() {
  const std::int64_t end_frame =
      std::min({segment_.end_frame + kTrailingContextFrames, scored_count_, audio_end_});
  previewed_count_ = std::max(previewed_count_, emitted_count_);
  while (previewed_count_ < end_frame) sink_.preview_frame(get_frame_slot(previewed_count_++));
}

void Endpointer::end_utterance() {
  emit_frames(segment_.end_frame + kTrailingPaddingFrames, FrameType::kPadding);
  emit_frames(segment_.end_frame + kTrailingContextFrames, FrameType::kContext);
  is_open_ = false;
  sink_.end_utterance(segment_);
}

}  // namespace yeanay::vad
