// The output of voice activity detection (VAD): frames, segments, and the sink that receives them.
#pragma once

#include <array>
#include <cstdint>

#include "signal/features.hpp"

namespace yeanay::vad {

/// A VAD frame: 20 ms of 16 kHz audio, with its two 10 ms feature frames.
struct Frame {
  static constexpr int kFeatureFrames = 2;
  static constexpr int kSamples = kFeatureFrames * signal::VoiceFeatures::hop();

  /// Returns the start time of frame `index`. Analysis windows are longer than their hop, so each
  /// is attributed to the hop at its centre.
  static constexpr double to_seconds(std::int64_t index) {
    constexpr int kOffset = (signal::VoiceFeatures::window() - signal::VoiceFeatures::hop()) / 2;
    return double(index * kSamples + kOffset) / signal::kSampleRate;
  }

  std::array<std::array<float, signal::VoiceFeatures::kWidth>, kFeatureFrames> features;
  std::array<float, kSamples> samples;
};

/// An utterance's frames arrive in the order context, padding, speech, padding, context. Context
/// and padding are truncated at the start and end of the audio.
enum class FrameType { kContext, kPadding, kSpeech };

struct TypedFrame {
  Frame frame;
  FrameType type;
};

/// Frames emitted before and after the speech. The context counts include the padding.
inline constexpr int kLeadingContextFrames = 12, kLeadingPaddingFrames = 5;
inline constexpr int kTrailingContextFrames = 12, kTrailingPaddingFrames = 4;
/// Longer speech is split into several utterances.
inline constexpr int kMaxSpeechFrames = 500;
inline constexpr int kMaxUtteranceSamples =
    (kLeadingContextFrames + kMaxSpeechFrames + kTrailingContextFrames) * Frame::kSamples;

/// A candidate speech segment: the frames [start_frame, end_frame).
struct Segment {
  std::int64_t start_frame, end_frame;
  float max_speech_logit = -1e9f;      // the maximum lookahead logit within the segment
  bool is_confirmed = false;           // max_speech_logit exceeds the VAD's accept_threshold
  bool is_foreground = false;          // a closer speaker interrupted other speech
  bool has_background_speech = false;  // the interrupted speech was continuous, as from a TV
  bool is_background = false;          // no louder than the continuous speech before it
};

/// Receives the utterances that an Endpointer finds.
class UtteranceSink {
 public:
  virtual ~UtteranceSink() = default;
  /// Called once for every frame, in order, whether or not it belongs to an utterance.
  virtual void on_speech_probability(float /*probability*/) {}
  /// Likewise passes a frame's more accurate speech logit and its level, 10 frames later. The last
  /// frames of the audio are omitted unless an utterance is open there.
  virtual void on_lookahead_logit(float /*logit*/, float /*level_db*/) {}
  /// True if the frame lies in a response window.
  virtual bool is_response_expected(std::int64_t /*frame_index*/) const { return false; }
  /// Starts an utterance. The next accept_frame() call passes frame `first_frame`.
  virtual void begin_utterance(std::int64_t /*first_frame*/) {}
  virtual void accept_frame(const Frame&, FrameType) {}
  /// Passes a frame of the utterance as soon as it exists, before the VAD has decided its type. It
  /// is the successor of the latest frame passed by either function, and accept_frame() passes it
  /// again, unless the utterance is split there.
  virtual void preview_frame(const Frame&) {}
  virtual void end_utterance(const Segment& segment) = 0;
};

}  // namespace yeanay::vad
