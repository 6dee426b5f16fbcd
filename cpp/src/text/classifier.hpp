// Classifies the transcript of one utterance. recipe/text_classifier trains the weights.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/matrix.hpp"

namespace yeanay::storage {
struct Archive;
}

namespace yeanay::text {

/// kStop is a request to halt now. kAcknowledgement is "okay" alone, or an equivalent.
enum class Intent { kNone, kPositive, kNegative, kStop, kAcknowledgement };
inline constexpr int kIntentCount = 5;
using IntentProbabilities = std::array<float, kIntentCount>;

/// Returns the keys of a token's embeddings: a hash of the token with its language, then hashes of
/// its first byte n-grams, which all languages share. Changing this requires retraining.
std::vector<std::int32_t> hash_features(std::string_view token, std::string_view language);

/// Token embeddings, residual convolutions, and a GRU, which tracks the last evaluation.
/// Immutable, and so thread-safe.
class Classifier {
 public:
  /// Up to this many tokens are classified in a buffer on the stack.
  static constexpr std::size_t kMaxStackTokens = 24;

  /// Returns the classifier that is compiled into the library. The first call loads it.
  static const Classifier& get_builtin();

  /// Whether the classifier was trained on `language`, an ISO 639-1 code.
  bool supports(std::string_view language) const { return language_vectors_.contains(language); }

  /// Returns the probability of each Intent for any bytes; text with no word is kNone. Allocates,
  /// and takes time linear in the length. Throws an Error unless supports(language).
  IntentProbabilities classify(std::string_view utf8, std::string_view language) const;
  /// As above, for the results of tokenize(). An empty token is an unknown word. Allocates only for
  /// more than kMaxStackTokens. Requires supports(language).
  IntentProbabilities classify(std::span<const std::string_view> tokens,
                               std::string_view language) const;

  /// Returns a few typical things to say to a robot in `language`, which a speech recogniser can
  /// take as its context. Requires supports(language).
  std::string_view get_example_text(std::string_view language) const {
    return example_texts_.find(language)->second;
  }

 private:
  using Vector = std::vector<float>;

  struct Linear {
    Linear(const storage::Archive& archive, const std::string& name, int input_size,
           int output_size);
    /// Writes `row_count` rows of weights.padded_outputs() values.
    void apply(const float* input, int input_stride, int row_count, float* output) const;

    kernels::Matrix weights;
    Vector bias;
  };

  explicit Classifier(const storage::Archive& archive);

  void embed_token(std::string_view token, std::string_view language, float* embedding) const;
  void convolve(const Linear& kernel, int dilation, int token_count, float* sequence,
                float* scratch) const;
  /// `from_input` is the token's output of gru_input_.
  void update_gru_state(const float* from_input, float* scratch, float* state) const;

  std::vector<std::int32_t> feature_keys_;  // sorted
  int embedding_size_, channel_count_;      // the latter is a multiple of kernels::kLanes
  std::string embeddings_;  // one int8 row for each key; projection_ includes their scale
  Linear projection_, gru_input_, gru_state_, hidden_, output_;
  std::vector<Linear> convolutions_;  // 3 taps; the dilation doubles with each layer
  std::map<std::string, Vector, std::less<>> language_vectors_;
  std::map<std::string, std::string, std::less<>> example_texts_;
};

}  // namespace yeanay::text
