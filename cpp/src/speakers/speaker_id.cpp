#include "speakers/speaker_id.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/make_error.hpp"

namespace yeanay::speakers {
namespace {

// Beyond this count the mean is an exponential moving average, which tracks changes in the voice or
// the room.
constexpr double kMaxExampleCount = 100;
constexpr std::size_t kMaxClusters = 32;

}  // namespace

float dot(std::span<const float> left, std::span<const float> right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0f);
}

SpeakerCentroid::SpeakerCentroid(const storage::Archive& archive, int embedding_dim) {
  if (!archive.has("voice.mean")) return;
  mean_ = archive.get("voice.mean", {embedding_dim}).values<float>();
  example_count_ = std::clamp(archive.scalar("voice.lessons"), 1.0, kMaxExampleCount);
}

void SpeakerCentroid::store(storage::Archive& archive) const {
  if (!has_examples()) return;
  archive.put("voice.mean", {{std::int64_t(mean_.size())}, mean_.data()});
  archive.put_scalar("voice.lessons", example_count_);
}

void SpeakerCentroid::add_example(std::span<const float> embedding) {
  mean_.resize(embedding.size());
  example_count_ = std::min(example_count_ + 1, kMaxExampleCount);
  for (std::size_t index = 0; index < embedding.size(); ++index) {
    mean_[index] += (embedding[index] - mean_[index]) / float(example_count_);
  }
}

float SpeakerCentroid::compute_similarity(std::span<const float> embedding) const {
  return dot(mean_, embedding) / std::sqrt(dot(mean_, mean_) + 1e-12f);
}

VoiceClusters::VoiceClusters(const storage::Archive& archive, const SpeakerCentroid& centroid) {
  if (!centroid.has_examples()) return;
  const std::span<const float> mean = centroid.mean();
  if (!archive.has("voice.clusters")) {
    sums_.emplace_back(mean.begin(), mean.end());
    return;
  }
  const auto values =
      archive.get("voice.clusters", {storage::kAnySize, std::ssize(mean)}).values<float>();
  for (auto row = values.begin(); row != values.end(); row += mean.size()) {
    sums_.emplace_back(row, row + mean.size());
  }
}

void VoiceClusters::store(storage::Archive& archive) const {
  if (sums_.empty()) return;
  std::vector<float> values;
  for (const auto& sum : sums_) values.insert(values.end(), sum.begin(), sum.end());
  archive.put("voice.clusters", {{std::ssize(sums_), std::ssize(sums_[0])}, values.data()});
}

void VoiceClusters::add_example(std::span<const float> embedding, float threshold) {
  const auto compute_similarity = [&](const std::vector<float>& sum) {
    return dot(sum, embedding) / std::sqrt(dot(sum, sum) + 1e-12f);
  };
  const auto nearest = std::ranges::max_element(sums_, {}, compute_similarity);
  if (sums_.empty() || (sums_.size() < kMaxClusters && compute_similarity(*nearest) < threshold)) {
    sums_.emplace_back(embedding.begin(), embedding.end());
    return;
  }
  for (std::size_t index = 0; index < embedding.size(); ++index)
    (*nearest)[index] += embedding[index];
}

std::vector<std::vector<float>> VoiceClusters::compute_embeddings() const {
  auto embeddings = sums_;
  for (std::vector<float>& embedding : embeddings) {
    const float norm = std::sqrt(dot(embedding, embedding) + 1e-12f);
    for (float& value : embedding) value /= norm;
  }
  return embeddings;
}

SpeakerIdConfig::SpeakerIdConfig(const storage::Archive& archive)
    : threshold(float(archive.scalar("naming.threshold"))),
      threshold_per_octave(float(archive.scalar("naming.per_octave"))),
      threshold_per_speaker(float(archive.scalar("naming.per_speaker"))),
      cohort_weight(float(archive.scalar("naming.cohort_weight"))),
      cohort_mean(float(archive.scalar("naming.cohort_mean"))),
      adapted_margin(float(archive.scalar("naming.familiar"))),
      unadapted_margin(float(archive.scalar("naming.strange"))) {
  if (!(adapted_margin < unadapted_margin)) {
    throw make_error("invalid model: naming.familiar (", adapted_margin,
                     ") must be less than naming.strange (", unadapted_margin, ")");
  }
}

float SpeakerIdConfig::compute_margin(float similarity, float seconds, std::size_t speaker_count,
                                      float cohort_sum) const {
  const float cohort_size = float(speaker_count - 1);
  return similarity - threshold - threshold_per_speaker * cohort_size -
         threshold_per_octave * std::log2(std::clamp(seconds, 0.5f, 4.0f) / 2) -
         cohort_weight * (cohort_sum - cohort_mean * cohort_size) / float(speaker_count);
}

}  // namespace yeanay::speakers
