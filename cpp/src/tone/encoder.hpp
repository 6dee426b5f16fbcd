// The default preset's utterance embedding: a trained encoder feeds a reservoir, and the outputs of
// both are pooled into their mean and standard deviation.
#pragma once

#include "neural/statistics_pooling.hpp"
#include "reservoir/dynamics.hpp"
#include "vad/frame_stacker.hpp"

namespace yeanay::tone {

struct EncoderWeights {
  explicit EncoderWeights(const storage::Archive& archive);

  /// The widths of the pooled blocks: the encoder's top layer, the tapped layer, and the reservoir.
  std::array<int, 3> widths() const;
  int embedding_size() const;

  neural::Network layers;
  int tapped_layer;  // the reservoir's input
  std::shared_ptr<const reservoir::Weights> reservoir;
  std::uint64_t checksum;
};

/// Encodes one utterance at a time. Only the constructor allocates.
class Encoder {
 public:
  /// `weights` must outlive this object.
  explicit Encoder(const EncoderWeights& weights);

  void reset();
  void accept_frame(const vad::Frame& frame, vad::FrameType type);
  /// Writes the embedding of the frames so far. More frames may follow.
  void extract_embedding(std::vector<float>& embedding);

 private:
  void pool_queued();

  const EncoderWeights& weights_;
  vad::FrameStacker stacker_;
  neural::StreamingNetwork network_;
  reservoir::Dynamics reservoir_;
  neural::StatisticsPooling pooling_;
  bool has_speech_ = false;
  int encoded_count_ = 0, skipped_count_ = 0;  // frames before the speech are not pooled
};

}  // namespace yeanay::tone
