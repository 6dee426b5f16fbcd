#include "whisper/encoder.hpp"

#include <algorithm>

#include "base/make_error.hpp"

namespace yeanay::whisper {

Encoder::Encoder(const storage::Archive& archive, const EncoderConfig& config)
    : dim_(config.dim),
      mel_bands_(config.mel_bands),
      frontend_(archive, config),
      convolution1_(archive, "encoder.convolution1", 3 * mel_bands_, dim_),
      convolution2_(archive, "encoder.convolution2", 3 * dim_, dim_),
      positions_(archive.view<float>("encoder.positions", {kMaxPositions, dim_})) {
  for (int index = 0; index < config.encoder_layers; ++index) {
    const std::string name = "encoder." + std::to_string(index);
    layers_.push_back({{archive, name + ".self.norm", dim_},
                       {archive, name + ".self.query_key_value", dim_, 3 * dim_},
                       {archive, name + ".self.output", dim_, dim_},
                       {archive, name + ".feed_forward", dim_, config.hidden_dim}});
  }
}

// Both convolutions have three taps, so each is a product with overlapping rows of its input.
void Encoder::embed(std::span<const float> samples, const EncodingOptions& options, State& state,
                    Scratch& scratch) const {
  const kernels::Table& kernel = kernels::active();
  const int position_count = options.position_count;
  frontend_.compute(samples, position_count, options.level, state.mel, scratch);
  const int frame_count = 2 * position_count;
  float* const convolved = ensure_size(state.convolved, (frame_count + 1) * dim_);
  std::fill_n(convolved, dim_, 0.0f);
  convolution1_.apply(state.mel.data(), mel_bands_, frame_count, convolved + dim_);
  kernel.gelu(convolved + dim_, frame_count * dim_);
  float* const states = ensure_size(state.states, position_count * dim_);
  convolution2_.apply(convolved, 2 * dim_, position_count, states, scratch);
  kernel.gelu(states, position_count * dim_);
  kernel.add_scaled(1, positions_, position_count * dim_, states);
}

void Encoder::apply_layer(int index, const EncodingOptions& options, State& state,
                          Scratch& scratch) const {
  const Layer& layer = layers_[index];
  const int position_count = options.position_count;
  float* const states = state.states.data();
  float* const projected = ensure_size(scratch.projected, position_count * 3 * dim_);
  float* const attended = ensure_size(scratch.attended, position_count * dim_);
  layer.query_key_value.apply(layer.norm.apply(states, position_count, scratch), dim_,
                              position_count, projected, scratch);
  state.self_attention.reset(dim_, position_count);
  state.self_attention.append(projected + dim_, 3 * dim_, position_count);
  if (options.observe_key_values) options.observe_key_values(projected + dim_, 3 * dim_);
  std::array<KeyValueTable, 3> tables{state.self_attention.get_table()};
  if (options.padding) tables = options.padding->extend(index, tables[0]);
  attend(projected, 3 * dim_, position_count, dim_, tables, attended, scratch);
  layer.output.accumulate(attended, dim_, position_count, states, scratch);
  layer.feed_forward.accumulate(states, position_count, scratch);
}

const float* Encoder::encode(std::span<const float> samples, const EncodingOptions& options,
                             State& state, Scratch& scratch) const {
  embed(samples, options, state, scratch);
  for (int index = 0; index < std::ssize(layers_); ++index) {
    apply_layer(index, options, state, scratch);
  }
  return state.states.data();
}

std::vector<float> Encoder::extract_states(std::span<const float> samples,
                                           const EncodingOptions& options,
                                           std::span<const int> layers) const {
  int last_layer = 0;
  for (const int layer : layers) {
    if (layer < 1 || layer > std::ssize(layers_)) {
      throw make_error("a layer must be in [1, ", layers_.size(), "], got ", layer);
    }
    last_layer = std::max(last_layer, layer);
  }
  const kernels::FlushDenormals flush;
  State state;
  Scratch scratch;
  embed(samples, options, state, scratch);
  std::vector<float> extracted(options.position_count * layers.size() * dim_);
  for (int layer = 1; layer <= last_layer; ++layer) {
    apply_layer(layer - 1, options, state, scratch);
    for (std::size_t column = 0; column < layers.size(); ++column) {
      if (layers[column] != layer) continue;
      for (int position = 0; position < options.position_count; ++position) {
        std::copy_n(&state.states[position * dim_], dim_,
                    &extracted[(position * layers.size() + column) * dim_]);
      }
    }
  }
  return extracted;
}

}  // namespace yeanay::whisper
