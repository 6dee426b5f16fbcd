// Speaker similarity that allows for a change of room or microphone since enrollment.
#pragma once

#include <span>
#include <vector>

#include "speakers/speaker_id.hpp"
#include "storage/archive.hpp"

namespace yeanay::speakers {

/// One speaker's predicted unit-length embedding in each channel, one per row.
using ChannelReferences = std::vector<float>;

/// Predicts how channels, such as a telephone band or a reverberant room, move a speaker's
/// centroid. The prediction is linear in the centroid, so enrollment needs no audio for it.
class ChannelModel {
 public:
  /// Reads the "channels." tensors. Without them there are no channels, and the similarity is the
  /// plain cosine.
  ChannelModel(const storage::Archive& archive, int embedding_dim);

  /// Requires centroid.has_examples().
  ChannelReferences predict_references(const SpeakerCentroid& centroid) const;

  /// With the cosines c to `centroid` and c[k] to its `references`, returns
  ///
  ///   c + max(0, max over k of gains[k] * (c[k] - c) - min_evidence) + offset
  ///
  /// The gains and the offset are fitted so that visitors pass a threshold as often in each channel
  /// as they do by c alone in the enrollment's. `embedding` has unit length. Does not allocate.
  float compute_similarity(const SpeakerCentroid& centroid, const ChannelReferences& references,
                           std::span<const float> embedding) const;

 private:
  std::size_t embedding_dim_;
  std::vector<float> basis_;  // (rank, embedding_dim): the regression's inputs
  std::vector<float>
      weights_;  // (channels, rank + 1, embedding_dim); the last row is the intercept
  std::vector<float> gains_;
  float min_evidence_ = 0, offset_ = 0;
};

}  // namespace yeanay::speakers
