#include "speakers/channel_model.hpp"

#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"

namespace yeanay::speakers {

ChannelModel::ChannelModel(const storage::Archive& archive, int embedding_dim)
    : embedding_dim_(embedding_dim) {
  constexpr std::size_t kMaxChannels = 64;
  if (!archive.has("channels.gains")) return;
  gains_ = archive.get("channels.gains", {storage::kAnySize}).values<float>();
  if (gains_.size() > kMaxChannels) {
    throw make_error("invalid model: channels.gains must have at most ", kMaxChannels,
                     " values, got ", gains_.size());
  }
  const storage::Tensor& basis = archive.get("channels.basis", {storage::kAnySize, embedding_dim});
  basis_ = basis.values<float>();
  weights_ = archive.get("channels.weights", {std::ssize(gains_), basis.dim(0) + 1, embedding_dim})
                 .values<float>();
  // Each row of weights is stored in 8 bits, with a scale.
  const auto scales =
      archive.get("channels.scales", {std::ssize(gains_), basis.dim(0) + 1}).values<float>();
  for (std::size_t index = 0; index < weights_.size(); ++index) {
    weights_[index] *= scales[index / embedding_dim_];
  }
  min_evidence_ = float(archive.scalar("channels.min_evidence"));
  offset_ = float(archive.scalar("channels.offset"));
}

ChannelReferences ChannelModel::predict_references(const SpeakerCentroid& centroid) const {
  const std::span<const float> mean = centroid.mean();
  std::vector<float> inputs;
  for (std::size_t start = 0; start < basis_.size(); start += embedding_dim_) {
    inputs.push_back(dot(mean, {&basis_[start], embedding_dim_}));
  }
  inputs.push_back(1);

  ChannelReferences references(gains_.size() * embedding_dim_);
  const float* weight = weights_.data();
  for (std::size_t start = 0; start < references.size(); start += embedding_dim_) {
    const std::span reference(&references[start], embedding_dim_);
    std::ranges::copy(mean, reference.begin());
    for (const float input : inputs) {
      for (float& value : reference) value += input * *weight++;
    }
    const float norm = std::sqrt(dot(reference, reference) + 1e-12f);
    for (float& value : reference) value /= norm;
  }
  return references;
}

float ChannelModel::compute_similarity(const SpeakerCentroid& centroid,
                                       const ChannelReferences& references,
                                       std::span<const float> embedding) const {
  const float cosine = centroid.compute_similarity(embedding);
  float evidence = 0;
  for (std::size_t channel = 0; channel < gains_.size(); ++channel) {
    const std::span reference(&references[channel * embedding_dim_], embedding_dim_);
    evidence = std::max(evidence, gains_[channel] * (dot(reference, embedding) - cosine));
  }
  return cosine + std::max(evidence - min_evidence_, 0.0f) + offset_;
}

}  // namespace yeanay::speakers
