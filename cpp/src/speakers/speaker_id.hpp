// Speaker identification by the cosine similarity of unit-length speaker embeddings.
#pragma once

#include <span>
#include <vector>

#include "storage/archive.hpp"

namespace yeanay::speakers {

float dot(std::span<const float> left, std::span<const float> right);

/// The running mean of one speaker's embeddings.
class SpeakerCentroid {
 public:
  SpeakerCentroid() = default;
  /// Reads the tensors that store() wrote. Without them the centroid has no examples.
  SpeakerCentroid(const storage::Archive& archive, int embedding_dim);
  void store(storage::Archive& archive) const;

  void add_example(std::span<const float> embedding);
  bool has_examples() const { return example_count_ > 0; }
  std::span<const float> mean() const { return mean_; }
  /// Returns the cosine similarity to `embedding`, which must have unit length.
  float compute_similarity(std::span<const float> embedding) const;

 private:
  std::vector<float> mean_;
  double example_count_ = 0;
};

/// The distinct voices among the lessons without a name, which their common centroid would hide.
class VoiceClusters {
 public:
  VoiceClusters() = default;
  /// Reads the tensor that store() wrote. In a file without it, `centroid` is the only cluster.
  VoiceClusters(const storage::Archive& archive, const SpeakerCentroid& centroid);
  void store(storage::Archive& archive) const;

  /// Adds `embedding` to the nearest cluster, or starts one if none reaches `threshold`.
  void add_example(std::span<const float> embedding, float threshold);
  /// Returns each cluster's mean embedding, scaled to unit length.
  std::vector<std::vector<float>> compute_embeddings() const;

 private:
  std::vector<std::vector<float>> sums_;  // of each cluster's embeddings
};

/// Thresholds from a model's "naming." tensors, which are tuned for its acoustic model.
struct SpeakerIdConfig {
  explicit SpeakerIdConfig(const storage::Archive& archive);

  /// Returns `similarity` minus the threshold for `seconds` of speech, clamped to [0.5, 4]. It
  /// rises with `speaker_count`, since a visitor then has more chances to resemble somebody:
  ///
  ///   threshold + threshold_per_octave * log2(seconds / 2)
  ///             + threshold_per_speaker * (speaker_count - 1)
  ///             + cohort_weight * (cohort_sum - cohort_mean * (speaker_count - 1)) / speaker_count
  ///
  /// `cohort_sum` adds the similarities to the other enrolled speakers. They are high if everybody
  /// shares a room and a microphone, which raises a visitor's similarity too.
  float compute_margin(float similarity, float seconds, std::size_t speaker_count = 1,
                       float cohort_sum = 0) const;
  /// The similarity above which forgetting treats two voices as one. It errs towards removal.
  float get_removal_threshold() const { return threshold - adapted_margin; }

  float threshold, threshold_per_octave, threshold_per_speaker, cohort_weight, cohort_mean;
  /// The default profile's adaptation has full weight above a margin of -adapted_margin, and none
  /// below -unadapted_margin.
  float adapted_margin, unadapted_margin;
};

}  // namespace yeanay::speakers
