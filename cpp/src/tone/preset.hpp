// The interface of the tone classifiers ("presets"). Tone is the prosodic valence of an utterance.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "storage/archive.hpp"
#include "vad/utterance.hpp"
#include "yeanay/model.hpp"

namespace yeanay::tone {

using vad::Frame;
using vad::FrameType;
using vad::TypedFrame;
using Labels = std::vector<std::string>;

/// The maximum size of the embedding (Description::values) of an utterance from a stream.
inline constexpr std::size_t kMaxEmbeddingSize = 26000;

/// Indexed by label. Event::confidence and Event::score are computed from `activations`.
struct Scores {
  std::array<float, kMaxLabels> probabilities, activations;
};

/// Extracts the embedding of one utterance at a time. Only compute_frame_outputs() allocates,
/// provided that the utterance is from a stream and `embedding` has a capacity of
/// kMaxEmbeddingSize.
class EmbeddingExtractor {
 public:
  virtual ~EmbeddingExtractor() = default;
  virtual void reset() = 0;
  virtual void accept_frame(const Frame& frame, FrameType type) = 0;
  virtual void extract_embedding(std::vector<float>& embedding) = 0;

  /// Returns one row of outputs per frame, with the columns of Preset::get_output_names().
  virtual std::vector<float> compute_frame_outputs(std::span<const TypedFrame> frames) = 0;
};

/// Scores embeddings without allocating.
class Scorer {
 public:
  virtual ~Scorer() = default;
  virtual Scores score(std::span<const float> embedding) = 0;
};

struct AdaptationExample {
  std::span<const float> embedding;
  int label;
};

/// An immutable classifier. It must outlive its extractors and scorers.
class Preset {
 public:
  virtual ~Preset() = default;

  virtual std::unique_ptr<EmbeddingExtractor> make_extractor() const = 0;
  virtual std::unique_ptr<Scorer> make_scorer() const = 0;
  /// The value of Description::source: a checksum of the weights that produce embeddings.
  virtual std::uint64_t source() const = 0;
  /// True if this preset's extractor can produce an embedding of this size.
  virtual bool is_valid_embedding_size(std::size_t embedding_size) const = 0;
  virtual Labels get_output_names(const Labels& labels) const = 0;

  /// Returns a copy that is adapted to `examples`. A new label must have the next unused index.
  virtual std::shared_ptr<const Preset> adapt(std::span<const AdaptationExample> examples,
                                              Rule rule) const = 0;
  /// Writes the tensors that adapt() changes.
  virtual void store(storage::Archive& archive) const = 0;
  /// Returns a preset with the same fixed weights and the state that store() wrote to `adaptation`.
  /// An empty archive gives the unadapted preset.
  virtual std::shared_ptr<const Preset> restore(const storage::Archive& adaptation,
                                                int label_count) const = 0;
  /// The number of labels before adaptation.
  virtual int base_label_count() const = 0;
};

std::shared_ptr<const Preset> load_default_preset(const storage::Archive& archive, int label_count);
std::shared_ptr<const Preset> load_paper_preset(const storage::Archive& archive, int label_count);

}  // namespace yeanay::tone
