#include "vad/vad.hpp"

#include <algorithm>
#include <limits>

#include "base/check_range.hpp"

namespace yeanay::vad {

using signal::LevelNormalizer;
using signal::VoiceFeatures;

VadWeights::VadWeights(const storage::Archive& archive)
    : layers(archive, "gate", Frame::kFeatureFrames * LevelNormalizer::kWidth),
      headroom_db(float(archive.scalar("gate.headroom_db"))),
      endpointer(archive) {
  const int width = layers.width(layers.last_layer());
  // A VAD from before release 0.3.0 lacks the endpoint logit, which then never ends an utterance.
  const auto bias = archive.get("gate.head.bias", {storage::kAnySize}).values<float>();
  const int count = int(bias.size());
  check_range("the length of tensor 'gate.head.bias'", count, kLogitCount - 1, kLogitCount);
  const auto weights = archive.get("gate.head.weights", {width, count}).values<float>();
  head = kernels::Matrix(width, count,
                         [&](int input, int output) { return weights[count * input + output]; });
  head_bias.back() = std::numeric_limits<float>::lowest();
  std::copy(bias.begin(), bias.end(), head_bias.begin());
}

Vad::Vad(const VadWeights& weights, int sample_rate, UtteranceSink& sink)
    : weights_(weights),
      resampler_(sample_rate),
      framer_(VoiceFeatures::window(), VoiceFeatures::hop()),
      normalizer_(weights.headroom_db),
      network_(weights.layers, Endpointer::kMaxPendingFrames),
      logits_(Endpointer::kMaxPendingFrames * kernels::kLanes),
      endpointer_(weights.endpointer, sink) {}

void Vad::accept_waveform(std::span<const float> samples) {
  const kernels::FlushDenormals flush;
  resampler_.push(samples, [&](std::span<const float> chunk) { extract_features(chunk); });
  run_network();
}

void Vad::finish() {
  const kernels::FlushDenormals flush;
  resampler_.finish([&](std::span<const float> chunk) { extract_features(chunk); });
  // The logits lag the audio, so pad with the last sample until every audio frame is decided.
  endpointer_.set_audio_end((feature_frame_count_ + 1) / Frame::kFeatureFrames);
  std::array<float, Frame::kSamples> padding;
  padding.fill(last_sample_);
  while (feature_frame_count_ > 0 && !endpointer_.is_drained()) {
    extract_features(padding);
    run_network();
  }
  framer_.reset();
  features_.reset();
  normalizer_.reset();
  network_.reset();
  endpointer_.reset();
  feature_frame_count_ = 0;
}

void Vad::extract_features(std::span<const float> samples) {
  if (!samples.empty()) last_sample_ = samples.back();
  framer_.push(samples, [&](const float* window) {
    Frame& frame = endpointer_.get_frame_slot(feature_frame_count_ / Frame::kFeatureFrames);
    const int index = feature_frame_count_++ % Frame::kFeatureFrames;
    std::copy_n(window, VoiceFeatures::hop(), &frame.samples[index * VoiceFeatures::hop()]);
    features_.compute(window, frame.features[index].data());
    normalizer_.compute(frame.features[index].data(),
                        network_.next_input() + index * LevelNormalizer::kWidth);
    if (index < Frame::kFeatureFrames - 1) return;
    network_.enqueue();
    if (network_.is_batch_full()) run_network();
  });
}

/// Runs the queued frames, and passes their logits to the endpointer.
void Vad::run_network() {
  if (network_.is_batch_empty()) return;
  // run() moves next_input(), so carry over the inputs of a half-filled frame.
  std::array<float, LevelNormalizer::kWidth> partial_input;
  const std::size_t partial_size =
      feature_frame_count_ % Frame::kFeatureFrames * LevelNormalizer::kWidth;
  std::copy_n(network_.next_input(), partial_size, partial_input.begin());
  const int frame_count = network_.run();
  std::copy_n(partial_input.begin(), partial_size, network_.next_input());

  std::fill_n(logits_.begin(), frame_count * kernels::kLanes, 0.0f);
  weights_.head.multiply_add(network_.output(weights_.layers.last_layer(), 0),
                             weights_.head.inputs(), frame_count, logits_.data());
  const auto& bias = weights_.head_bias;
  for (int frame = 0; frame < frame_count; ++frame) {
    const float* const row = &logits_[frame * kernels::kLanes];
    endpointer_.accept_logits(
        {row[0] + bias[0], row[1] + bias[1], row[2] + bias[2], row[3] + bias[3]});
  }
}

}  // namespace yeanay::vad
