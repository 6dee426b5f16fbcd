#pragma once

#include "whisper/padding_cache.hpp"
#include "whisper/vocabulary.hpp"

namespace yeanay::whisper {

struct PositionedToken {
  int token, position;
};

/// Gives `tokens` consecutive positions from `first_position` on.
std::vector<PositionedToken> assign_positions(std::span<const int> tokens, int first_position);

/// Whisper's text decoder, without its output layer.
class Decoder {
 public:
  struct State {
    Floats states;
    std::vector<KeyValueCache> self_attention, cross_attention;  // one for each layer
  };

  /// `archive` must outlive this.
  Decoder(const storage::Archive& archive, const Config& config);

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// Projects the encoder's (position_count, dim) last states for each layer's cross-attention.
  void accept_audio(const float* encoded, int position_count, State& state, Scratch& scratch,
                    const KeyValueObserver& observe_key_values = {}) const;

  /// Starts a sequence of at most `max_tokens`, which must not exceed Config::max_tokens.
  void reset(int max_tokens, State& state) const;

  /// Decodes `tokens` in order, and returns a row of `dim` normalised states for each, in
  /// `scratch`. A token replaces those from its position on, which must not exceed the sequence's
  /// length. A prefix tree can therefore be decoded in one call, in depth-first order.
  const float* advance(std::span<const PositionedToken> tokens, const PaddingCache& padding,
                       State& state, Scratch& scratch) const;

 private:
  struct Layer {
    LayerNorm self_norm;
    Linear query_key_value, self_output;
    LayerNorm cross_norm;
    Linear cross_query, cross_key_value, cross_output;
    FeedForward feed_forward;
  };

  int dim_, first_cross_block_;
  Vocabulary vocabulary_;
  const float* positions_;
  std::vector<Layer> layers_;
  LayerNorm encoder_norm_, norm_;
};

}  // namespace yeanay::whisper
