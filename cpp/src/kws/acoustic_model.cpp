#include "kws/acoustic_model.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "base/make_error.hpp"

namespace yeanay::kws {
namespace {

vad::Frame make_silent_frame() {
  constexpr float kLogPower = -30;
  vad::Frame frame{};
  for (auto& row : frame.features) {
    row.fill(kLogPower);
    row[signal::VoiceFeatures::kPitch] = row[signal::VoiceFeatures::kVoicing] = 0;
  }
  return frame;
}

float compute_level_db(const vad::Frame& frame) {
  constexpr int kEnergy = signal::VoiceFeatures::kEnergy;
  return (frame.features[0][kEnergy] + frame.features[1][kEnergy]) / 2 / signal::kLogPowerPerDb;
}

}  // namespace

AcousticModelWeights::AcousticModelWeights(const storage::Archive& archive, int phone_count)
    : phone_count(phone_count),
      layers(archive, "words.phones", vad::FrameStacker::kWidth),
      speaker_taps(archive.get("words.voice_taps", {storage::kAnySize}).values<std::int32_t>()),
      speaker_layers(archive, "words.voice", layers.width(speaker_taps)),
      embedding_projection(archive, "words.print",
                           2 * speaker_layers.width(speaker_layers.last_layer())),
      accept_threshold(float(archive.scalar("match.confirms"))),
      checksum(archive.compute_checksum("words.")) {
  if (const int output_dim = layers.width(layers.last_layer()); output_dim <= phone_count) {
    throw make_error("invalid model: the output width of words.phones (", output_dim,
                     ") must exceed the phone count (", phone_count, ")");
  }
  if (embedding_dim() > kMaxEmbeddingDim) {
    throw make_error("invalid model: the output width of words.print (", embedding_dim(),
                     ") must be at most ", kMaxEmbeddingDim);
  }
}

AcousticModel::AcousticModel(const AcousticModelWeights& weights, PosteriorSink* sink)
    : weights_(weights),
      network_(weights.layers, kBatchSize),
      speaker_network_(weights.speaker_layers, kBatchSize),
      projection_(weights.embedding_projection, 1),
      pooling_(weights.speaker_layers.width(weights.speaker_layers.last_layer())),
      sink_(sink) {
  log_posteriors_.reserve(kMaxFrames * weights.phone_count);
}

void AcousticModel::reset() {
  stacker_.reset();
  network_.reset();
  speaker_network_.reset();
  pooling_.reset();
  log_posteriors_.clear();
  frame_count_ = computed_count_ = previewed_count_ = leading_padding_count_ = non_speech_count_ =
      0;
  max_speech_logit_ = -kMaxSpeechLogit;
}

// The network needs non-speech context before the speech, and more after it to emit the last phone.
// Missing context is padded with silence, here and in finish().
void AcousticModel::accept_frame(const vad::Frame& frame, vad::FrameType type) {
  const bool is_speech = type == vad::FrameType::kSpeech;
  for (; is_speech && frame_count_ < vad::kLeadingPaddingFrames / 2; ++leading_padding_count_) {
    queue_frame(make_silent_frame());
  }
  non_speech_count_ = is_speech ? 0 : non_speech_count_ + 1;
  if (previewed_count_ == 0) return queue_frame(frame);
  --previewed_count_;
}

void AcousticModel::preview_frame(const vad::Frame& frame) {
  ++previewed_count_;
  queue_frame(frame);
}

void AcousticModel::queue_frame(const vad::Frame& frame) {
  if (frame_count_ == kMaxFrames && !sink_) return;
  const float level_db = compute_level_db(frame);
  const float first_level_db = std::exchange(previous_level_db_, level_db);
  if (!stacker_.accept_frame(frame, network_)) return;
  levels_db_[frame_count_++ - computed_count_] = (first_level_db + level_db) / 2;
  run_batch(kBatchSize);
}

void AcousticModel::run_batch(int min_size) {
  if (frame_count_ - computed_count_ < min_size) return;
  const int batch_size = network_.run();
  const int frame_count = std::clamp(kMaxFrames - computed_count_, 0, batch_size);
  for (int frame = 0; frame < batch_size; ++frame) {
    const float* const logits = network_.output(weights_.layers.last_layer(), frame);
    const float* const end = logits + weights_.phone_count;
    const float max_logit = *std::max_element(logits, end);
    const float total = std::accumulate(logits, end, 0.0f, [&](float sum, float logit) {
      return sum + std::exp(logit - max_logit);
    });
    const float offset = max_logit + std::log(total);
    std::array<float, kMaxPhones> buffer;
    const auto row = std::span(buffer).first(weights_.phone_count);
    std::transform(logits, end, row.begin(), [&](float logit) { return logit - offset; });
    const int end_frame = 2 * ++computed_count_ - leading_padding_count_;
    if (sink_) sink_->accept_posteriors(row, end_frame, levels_db_[frame]);
    if (frame >= frame_count) continue;

    log_posteriors_.insert(log_posteriors_.end(), row.begin(), row.end());
    max_speech_logit_ = std::max(max_speech_logit_, *end);
    network_.gather(weights_.speaker_taps, frame, speaker_network_.next_input());
    speaker_network_.enqueue();
  }
  if (frame_count == 0) return;
  speaker_network_.run();
  const int last_layer = weights_.speaker_layers.last_layer();
  for (int frame = 0; frame < frame_count; ++frame) {
    pooling_.accumulate({speaker_network_.output(last_layer, frame),
                         std::size_t(weights_.speaker_layers.width(last_layer))},
                        0);
  }
}

void AcousticModel::finish() {
  non_speech_count_ += std::exchange(previewed_count_, 0);
  for (; non_speech_count_ < vad::kTrailingContextFrames; ++non_speech_count_) {
    queue_frame(make_silent_frame());
  }
  run_batch();
}

float AcousticModel::compute_speech_logit(const vad::Segment& segment) {
  run_batch();
  return segment.max_speech_logit + std::min(max_speech_logit_, kMaxSpeechLogit);
}

void AcousticModel::extract_features(std::vector<float>& log_posteriors,
                                     std::vector<float>& embedding) {
  finish();
  log_posteriors.assign(log_posteriors_.begin(), log_posteriors_.end());
  projection_.reset();
  pooling_.compute_statistics(std::min(frame_count_, kMaxFrames), projection_.next_input());
  projection_.enqueue();
  projection_.run();
  const float* const projected = projection_.output(weights_.embedding_projection.last_layer(), 0);
  embedding.assign(projected, projected + weights_.embedding_dim());
  const float norm =
      std::sqrt(std::inner_product(embedding.begin(), embedding.end(), projected, 1e-12f));
  for (float& value : embedding) value /= norm;
}

}  // namespace yeanay::kws
