#include "whisper/decoder.hpp"

namespace yeanay::whisper {

std::vector<PositionedToken> assign_positions(std::span<const int> tokens, int first_position) {
  std::vector<PositionedToken> positioned;
  for (const int token : tokens) positioned.push_back({token, first_position++});
  return positioned;
}

Decoder::Decoder(const storage::Archive& archive, const Config& config)
    : dim_(config.dim),
      first_cross_block_(config.encoder_layers),
      vocabulary_(archive, config),
      positions_(archive.view<float>("decoder.positions", {config.max_tokens, dim_})),
      encoder_norm_(archive, "encoder.norm", dim_),
      norm_(archive, "decoder.norm", dim_) {
  for (int index = 0; index < config.decoder_layers; ++index) {
    const std::string name = "decoder." + std::to_string(index);
    layers_.push_back({{archive, name + ".self.norm", dim_},
                       {archive, name + ".self.query_key_value", dim_, 3 * dim_},
                       {archive, name + ".self.output", dim_, dim_},
                       {archive, name + ".cross.norm", dim_},
                       {archive, name + ".cross.query", dim_, dim_},
                       {archive, name + ".cross.key_value", dim_, 2 * dim_},
                       {archive, name + ".cross.output", dim_, dim_},
                       {archive, name + ".feed_forward", dim_, config.hidden_dim}});
  }
}

void Decoder::accept_audio(const float* encoded, int position_count, State& state, Scratch& scratch,
                           const KeyValueObserver& observe_key_values) const {
  const float* const normalized = encoder_norm_.apply(encoded, position_count, scratch);
  float* const projected = ensure_size(scratch.projected, position_count * 2 * dim_);
  state.cross_attention.resize(layers_.size());
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    layers_[index].cross_key_value.apply(normalized, dim_, position_count, projected, scratch);
    state.cross_attention[index].reset(dim_, position_count);
    state.cross_attention[index].append(projected, 2 * dim_, position_count);
    if (observe_key_values) observe_key_values(projected, 2 * dim_);
  }
}

void Decoder::reset(int max_tokens, State& state) const {
  state.self_attention.resize(layers_.size());
  for (KeyValueCache& cache : state.self_attention) cache.reset(dim_, max_tokens);
}

const float* Decoder::advance(std::span<const PositionedToken> tokens, const PaddingCache& padding,
                              State& state, Scratch& scratch) const {
  const int count = int(tokens.size());
  float* const states = ensure_size(state.states, count * dim_);
  for (int row = 0; row < count; ++row) {
    float* const embedding = states + row * dim_;
    vocabulary_.embed(tokens[row].token, embedding);
    kernels::active().add_scaled(1, positions_ + tokens[row].position * dim_, dim_, embedding);
  }

  for (int index = 0; index < std::ssize(layers_); ++index) {
    const Layer& layer = layers_[index];
    float* const projected = ensure_size(scratch.projected, count * 3 * dim_);
    float* const attended = ensure_size(scratch.attended, count * dim_);
    layer.query_key_value.apply(layer.self_norm.apply(states, count, scratch), dim_, count,
                                projected, scratch);
    // Each row attends to the cache as soon as it has joined it, which makes attention causal.
    KeyValueCache& cache = state.self_attention[index];
    for (int row = 0; row < count; ++row) {
      const float* const query = projected + row * 3 * dim_;
      cache.truncate(tokens[row].position);
      cache.append(query + dim_, 3 * dim_, 1);
      attend(query, 3 * dim_, 1, dim_, std::array{cache.get_table()}, attended + row * dim_,
             scratch);
    }
    layer.self_output.accumulate(attended, dim_, count, states, scratch);

    layer.cross_query.apply(layer.cross_norm.apply(states, count, scratch), dim_, count, projected,
                            scratch);
    attend(projected, dim_, count, dim_,
           padding.extend(first_cross_block_ + index, state.cross_attention[index].get_table()),
           attended, scratch);
    layer.cross_output.accumulate(attended, dim_, count, states, scratch);
    layer.feed_forward.accumulate(states, count, scratch);
  }
  return norm_.apply(states, count, scratch);
}

}  // namespace yeanay::whisper
