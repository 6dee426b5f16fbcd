// Voice activity detection (VAD): resamples audio, extracts features, and runs the VAD network.
#pragma once

#include <span>

#include "neural/network.hpp"
#include "signal/level_normalizer.hpp"
#include "vad/endpointer.hpp"

namespace yeanay::vad {

/// A model's "gate." tensors.
struct VadWeights {
  static constexpr int kLogitCount = 4;

  explicit VadWeights(const storage::Archive& archive);

  neural::Network layers;
  kernels::Matrix head;  // projects the top layer to the Logits
  std::array<float, kLogitCount> head_bias{};
  float headroom_db;  // for signal::LevelNormalizer
  EndpointerConfig endpointer;
};

/// Finds utterances in a stream of mono samples. Only the constructor allocates.
class Vad {
 public:
  /// `weights` and `sink` must outlive this object.
  Vad(const VadWeights& weights, int sample_rate, UtteranceSink& sink);

  void accept_waveform(std::span<const float> samples);

  /// Ends an open utterance and restarts at frame 0. The background speech level is kept.
  void finish();
  void reset_background_level() { endpointer_.reset_background_level(); }

  const Endpointer& endpointer() const { return endpointer_; }

 private:
  void extract_features(std::span<const float> samples);
  void run_network();

  const VadWeights& weights_;
  signal::Resampler resampler_;
  signal::Framer framer_;
  signal::VoiceFeatures features_;
  signal::LevelNormalizer normalizer_;
  neural::StreamingNetwork network_;
  kernels::Floats logits_;
  Endpointer endpointer_;
  float last_sample_ = 0;
  std::int64_t feature_frame_count_ = 0;
};

}  // namespace yeanay::vad
