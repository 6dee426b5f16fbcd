#pragma once

#include "whisper/frontend.hpp"
#include "whisper/padding_cache.hpp"

namespace yeanay::whisper {

struct EncodingOptions {
  /// The number of positions to encode. Less than one position of the samples may lie after them.
  int position_count;
  Level level;
  /// If null, attention sees the encoded positions alone.
  const PaddingCache* padding = nullptr;
  /// Receives each layer's keys and values.
  KeyValueObserver observe_key_values = {};
};

/// Whisper's audio encoder, without its final layer normalisation. Its input is at most kMaxSamples
/// at 16 kHz.
class Encoder {
 public:
  struct State {
    Floats mel, convolved, states;
    KeyValueCache self_attention;
  };

  /// `archive` must outlive this.
  Encoder(const storage::Archive& archive, const EncoderConfig& config);

  /// Returns the last layer's (position_count, dim) states, in `state`.
  const float* encode(std::span<const float> samples, const EncodingOptions& options, State& state,
                      Scratch& scratch) const;

  /// Returns the (position_count, layers.size(), dim) states of `layers`, which are numbered
  /// from 1. Later layers are not computed. Throws an Error for a layer that does not exist.
  std::vector<float> extract_states(std::span<const float> samples, const EncodingOptions& options,
                                    std::span<const int> layers) const;

 private:
  struct Layer {
    LayerNorm norm;
    Linear query_key_value, output;
    FeedForward feed_forward;
  };

  void embed(std::span<const float> samples, const EncodingOptions& options, State& state,
             Scratch& scratch) const;
  void apply_layer(int index, const EncodingOptions& options, State& state, Scratch& scratch) const;

  int dim_, mel_bands_;
  Frontend frontend_;
  FloatLinear convolution1_;
  Linear convolution2_;
  const float* positions_;
  std::vector<Layer> layers_;
};

}  // namespace yeanay::whisper
