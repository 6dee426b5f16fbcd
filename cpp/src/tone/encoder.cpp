#include "tone/encoder.hpp"

#include "base/make_error.hpp"
#include "tone/stored_reservoir.hpp"

namespace yeanay::tone {
namespace {

// Frames per batch. The weights are read once per batch.
constexpr int kBatchSize = 8;
constexpr int kMaxNeurons = 8192;

}  // namespace

EncoderWeights::EncoderWeights(const storage::Archive& archive)
    : layers(archive, "encoder", vad::FrameStacker::kWidth),
      tapped_layer(archive.get("encoder.tapped", {}).values<std::int32_t>()[0]),
      checksum(archive.compute_checksum("reservoir.", archive.compute_checksum("encoder."))) {
  if (tapped_layer < 0 || tapped_layer > layers.last_layer()) {
    throw make_error("invalid model: encoder.tapped must be from 0 to ", layers.last_layer(),
                     ", got ", tapped_layer);
  }
  reservoir = load_reservoir(archive, layers.width(tapped_layer), 0);
  if (reservoir->neurons > kMaxNeurons) {
    throw make_error("invalid model: reservoir.bias must have at most ", kMaxNeurons,
                     " neurons, got ", reservoir->neurons);
  }
}

std::array<int, 3> EncoderWeights::widths() const {
  return {layers.width(layers.last_layer()), layers.width(tapped_layer), reservoir->neurons};
}

int EncoderWeights::embedding_size() const {
  const auto [top, tapped, neurons] = widths();
  return 2 * (top + tapped + neurons);
}

Encoder::Encoder(const EncoderWeights& weights)
    : weights_(weights),
      network_(weights.layers, kBatchSize),
      reservoir_(weights.reservoir),
      pooling_(weights.embedding_size() / 2) {}

void Encoder::reset() {
  stacker_.reset();
  network_.reset();
  reservoir_.reset();
  pooling_.reset();
  has_speech_ = false;
  encoded_count_ = skipped_count_ = 0;
}

void Encoder::accept_frame(const vad::Frame& frame, vad::FrameType type) {
  if (type == vad::FrameType::kContext) return;
  has_speech_ |= type == vad::FrameType::kSpeech;
  if (!stacker_.accept_frame(frame, network_)) return;
  skipped_count_ += !has_speech_;
  if (network_.is_batch_full()) pool_queued();
}

void Encoder::pool_queued() {
  const std::array<int, 3> widths = weights_.widths();
  for (int frame = 0, frame_count = network_.run(); frame < frame_count; ++frame) {
    const float* const tapped = network_.output(weights_.tapped_layer, frame);
    const float* const blocks[] = {network_.output(weights_.layers.last_layer(), frame), tapped,
                                   reservoir_.step(tapped)};
    if (encoded_count_++ < skipped_count_) continue;
    for (int block = 0, offset = 0; block < 3; offset += widths[block++]) {
      pooling_.accumulate({blocks[block], std::size_t(widths[block])}, offset);
    }
  }
}

void Encoder::extract_embedding(std::vector<float>& embedding) {
  pool_queued();
  embedding.resize(weights_.embedding_size());
  pooling_.compute_statistics(encoded_count_ - skipped_count_, embedding.data());
}

}  // namespace yeanay::tone
