// The acoustic model: a CTC phone network with a speaker embedding head.
#pragma once

#include "neural/statistics_pooling.hpp"
#include "vad/frame_stacker.hpp"

namespace yeanay::kws {

/// The acoustic model has 40 ms frames. Those beyond this limit go to its PosteriorSink only: a
/// keyword is at the start of its utterance, and this many frames suffices to identify the speaker.
inline constexpr int kMaxFrames = 128;
inline constexpr int kMaxPhones = 64, kMaxEmbeddingDim = 256;
/// The acoustic model's speech logit is clamped to this magnitude.
inline constexpr float kMaxSpeechLogit = 6;

struct AcousticModelWeights {
  /// Reads the "words." tensors. `phone_count` includes the CTC blank, which has index 0.
  AcousticModelWeights(const storage::Archive& archive, int phone_count);

  int phone_count;
  neural::Network layers;         // the top layer has the phone logits, then a speech logit
  std::vector<int> speaker_taps;  // the layers whose concatenation feeds speaker_layers
  neural::Network speaker_layers, embedding_projection;  // before and after statistics pooling
  float accept_threshold;  // on the sum of the VAD and acoustic model speech logits
  std::uint64_t checksum;

  /// True if the VAD logit is so high that the acoustic model cannot reject the segment.
  bool is_certain_speech(const vad::Segment& segment) const {
    return segment.max_speech_logit - kMaxSpeechLogit > accept_threshold;
  }
  int embedding_dim() const {
    return embedding_projection.width(embedding_projection.last_layer());
  }
};

/// Receives each frame of an utterance as soon as the acoustic model has computed it.
class PosteriorSink {
 public:
  virtual ~PosteriorSink() = default;
  /// `end_frame` counts the utterance's VAD frames up to the end of this frame. `level_db` is the
  /// level of this frame's audio.
  virtual void accept_posteriors(std::span<const float> log_posteriors, int end_frame,
                                 float level_db) = 0;
};

/// Runs the acoustic model on one utterance at a time. Only the constructor allocates.
class AcousticModel {
 public:
  /// Frames per batch. A larger batch reads the weights less often, but raises the worst-case
  /// latency of Stream::push.
  static constexpr int kBatchSize = 8;

  /// `weights` and `sink`, which may be null, must outlive this object.
  AcousticModel(const AcousticModelWeights& weights, PosteriorSink* sink);

  void reset();
  void accept_frame(const vad::Frame& frame, vad::FrameType type);
  /// Processes a frame ahead of accept_frame(); see UtteranceSink::preview_frame().
  void preview_frame(const vad::Frame& frame);
  /// Runs the network now if at least `min_size` frames are queued. That changes no value.
  void run_batch(int min_size = 1);
  /// Pads with silence if the trailing context was truncated. No frame may follow.
  void finish();
  /// Returns the VAD's and this network's speech logits, added. This network is much larger, and
  /// decides the segments on which the VAD is uncertain.
  float compute_speech_logit(const vad::Segment& segment);
  /// Calls finish(), then writes the phone log posteriors, with shape (frames, phones), and the
  /// unit-length speaker embedding.
  void extract_features(std::vector<float>& log_posteriors, std::vector<float>& embedding);

 private:
  void queue_frame(const vad::Frame& frame);

  const AcousticModelWeights& weights_;
  vad::FrameStacker stacker_;
  neural::StreamingNetwork network_, speaker_network_, projection_;
  neural::StatisticsPooling pooling_;
  std::vector<float> log_posteriors_;
  float max_speech_logit_ = 0;  // over the frames so far
  PosteriorSink* sink_;
  std::array<float, kBatchSize> levels_db_{};  // of the queued frames
  float previous_level_db_ = 0;                // of the last VAD frame
  int frame_count_ = 0, computed_count_ = 0;
  int previewed_count_ = 0;        // VAD frames that accept_frame() has yet to pass
  int leading_padding_count_ = 0;  // silent VAD frames
  int non_speech_count_ = 0;       // VAD frames since the last speech frame, or since reset()
};

}  // namespace yeanay::kws
