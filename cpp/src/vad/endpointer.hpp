// Endpointing: turns the VAD network's per-frame logits into utterances.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "storage/archive.hpp"
#include "vad/background_level.hpp"
#include "vad/utterance.hpp"

namespace yeanay::vad {

/// The VAD network's outputs after one frame.
struct Logits {
  float low_latency;  // speech, 3 frames earlier
  float lookahead;    // speech, 13 frames earlier, and therefore more accurate
  float foreground;   // a closer speaker over other speech, 8 frames earlier
  float endpoint;     // no speech in the last 0.35 s, up to the newest frame
};

/// A segment starts when a score exceeds `onset`, and continues while it exceeds `offset`.
struct Hysteresis {
  float onset, offset;
};

/// An utterance ends as soon as it meets every condition of one rule. Times are in seconds.
struct EndpointRule {
  float min_trailing_silence = 0;  // by the VAD
  float min_utterance_length = 0;
  float min_endpoint_logit = -std::numeric_limits<float>::infinity();
  /// For this long, the level has stayed `min_level_drop_db` below the peak of the speech before.
  float min_level_drop_duration = 0, min_level_drop_db = 0;
  /// The newest frame is at most this far above the lowest of the last 0.18 s. The level shows the
  /// onset of another word sooner than the VAD does.
  float max_level_rise_db = std::numeric_limits<float>::infinity();
};

/// Thresholds from a model's "gate." tensors.
struct EndpointerConfig {
  explicit EndpointerConfig(const storage::Archive& archive);

  Hysteresis speech;  // on Logits::low_latency
  // On Segment::max_speech_logit. Above accept_threshold the VAD alone confirms speech. Above
  // min_candidate_logit a segment is worth verifying, or classifying if a clip has no better one.
  float accept_threshold, min_candidate_logit;
  Hysteresis foreground;  // on Logits::foreground; it starts a separate segment
  // During continuous background speech the level is more informative, so these replace
  // `foreground`. Their score is the level above the background in dB, plus
  // db_per_logit * Logits::foreground.
  Hysteresis foreground_snr_db;
  float db_per_logit;
  std::span<const EndpointRule> rules;
};

/// Buffers frames, and passes those of each utterance to a sink. Only the constructor allocates.
class Endpointer {
 public:
  /// The maximum number of frames that may be written ahead of their logits.
  static constexpr int kMaxPendingFrames = 16;

  /// `config` and `sink` must outlive this object.
  Endpointer(const EndpointerConfig& config, UtteranceSink& sink);

  /// Returns the ring buffer slot of frame `index`. Fill it before passing that frame's logits.
  Frame& get_frame_slot(std::int64_t index);
  /// Advances by one frame.
  void accept_logits(const Logits& logits);

  /// Declares that the frames from `frame_index` on are padding. They are never emitted.
  void set_audio_end(std::int64_t frame_index) { audio_end_ = frame_index; }
  /// After set_audio_end(): true once all audio frames are decided and no segment is open.
  bool is_drained() const;
  /// Restarts at frame 0, and keeps the background level. No segment may be open.
  void reset();
  void reset_background_level() { background_ = {}; }

  bool is_speaking() const { return is_open_ && segment_.is_confirmed; }
  /// Returns the start frame of the utterance in progress, or else the first undecided frame.
  std::int64_t get_first_undecided_frame() const;

 private:
  static constexpr auto kNoAudioEnd = std::numeric_limits<std::int64_t>::max();

  void open_segment(std::int64_t frame_index);
  void start_foreground_segment(std::int64_t frame_index);
  void emit_frames(std::int64_t end_frame, FrameType type);
  void preview_frames();
  void end_utterance();
  bool is_satisfied(const EndpointRule& rule, std::int64_t frame_index, float endpoint_logit) const;
  float compute_peak_db(std::int64_t first_frame, std::int64_t last_frame) const;

  const EndpointerConfig& config_;
  UtteranceSink& sink_;
  std::vector<Frame> ring_buffer_;

  // Frame indices: one past the last frame with logits, emitted, and previewed.
  std::int64_t scored_count_ = 0, emitted_count_ = 0, previewed_count_ = 0;
  std::int64_t audio_end_ = kNoAudioEnd;
  bool is_open_ = false;
  Segment segment_{};
  BackgroundLevelTracker background_;
  std::optional<float> background_db_;  // not updated during a foreground segment
};

}  // namespace yeanay::vad
