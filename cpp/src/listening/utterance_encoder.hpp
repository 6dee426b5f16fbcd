#pragma once

#include "kws/stop_detector.hpp"
#include "listening/model_data.hpp"

namespace yeanay::listening {

/// Runs a model's tone extractor, acoustic model and stop detector on one utterance at a time. Only
/// the constructor allocates, provided that Event::reserve() was called for the output.
class UtteranceEncoder {
 public:
  enum class Mode { kFull, kAcousticOnly };

  /// `data` must outlive this object.
  explicit UtteranceEncoder(const ModelData& data, Mode mode = Mode::kFull);

  void reset();
  void accept_frame(const vad::Frame& frame, vad::FrameType type);
  /// See UtteranceSink::preview_frame(). `is_urgent` spends CPU time to detect a stop sooner.
  void preview_frame(const vad::Frame& frame, bool is_urgent);
  /// Returns the most probable stop since the previous call. Its frames count from the first frame
  /// of context.
  std::optional<kws::StopMatch> pop_stop();

  /// True if the utterance is speech. No frame may follow until reset().
  bool verify_speech(const vad::Segment& segment);
  /// Sets the event's description and stop probability, and clears its transcript. Requires
  /// Mode::kFull.
  void extract_features(Event& event);
  /// The utterance's 16 kHz audio with its context, if the model has a transcriber.
  std::span<const float> samples() const { return samples_; }

 private:
  bool is_candidate(const vad::Segment& segment) const;

  const ModelData& data_;
  std::unique_ptr<tone::EmbeddingExtractor> tone_extractor_;
  std::unique_ptr<kws::StopDetector> stop_detector_;
  std::optional<kws::AcousticModel> acoustic_model_;
  std::vector<float> samples_;
  float speech_logit_ = Description().speech_logit;
};

}  // namespace yeanay::listening
