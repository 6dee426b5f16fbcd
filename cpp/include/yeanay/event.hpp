/// @file
/// The result of classifying one utterance.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "yeanay/export.h"

namespace yeanay {

/// The maximum number of labels in a model.
inline constexpr std::size_t kMaxLabels = 64;
/// The maximum length of a label, a speaker name or the text of a phrase, in bytes of UTF-8.
inline constexpr std::size_t kMaxLabelBytes = 63;
/// The maximum length of an event's transcript, in bytes of UTF-8.
inline constexpr std::size_t kMaxTranscriptBytes = 4095;
/// The maximum number of lines in Description::hypotheses, which has at most kMaxTranscriptBytes.
inline constexpr std::size_t kMaxHypotheses = 8;

/// A probability for each of a model's labels. It stores the labels inline, and never allocates.
class Probabilities {
 public:
  /// One label with its probability.
  struct Entry {
    char label[kMaxLabelBytes + 1];  ///< Null-terminated UTF-8.
    float value;                     ///< The probability, from 0 to 1.
  };

  /// Returns a pointer to the first entry. Entries are in the order of Model::labels().
  const Entry* begin() const { return entries_.data(); }
  /// Returns a pointer past the last entry.
  const Entry* end() const { return begin() + size_; }
  /// Returns the number of labels.
  std::size_t size() const { return size_; }

  /// Returns the probability of `label`, or 0 if the model has no such label.
  YEANAY_API float operator[](std::string_view label) const;

  /// Replaces all entries.
  /// @param labels The labels, truncated to kMaxLabels entries of kMaxLabelBytes each.
  /// @param values One probability per label.
  YEANAY_API void assign(const std::vector<std::string>& labels, const float* values);

 private:
  std::array<Entry, kMaxLabels> entries_{};
  std::size_t size_ = 0;
};

/// The features of an utterance. They suffice to classify or teach it without its audio.
struct Description {
  /// The input of the tone classifier. Empty if the clip had no speech.
  std::vector<float> values;
  /// A checksum of the fixed weights that produced `values`. Every model with the same weights
  /// accepts them.
  std::uint64_t source = 0;
  /// Phone log posteriors, row-major with one row per 40 ms. Empty from a tone-only model.
  std::vector<float> phones{};
  /// The unit-length speaker embedding, which is personal data. Empty from a tone-only model.
  std::vector<float> voice{};
  /// A checksum of the acoustic model that produced `phones` and `voice`, or 0 without one.
  std::uint64_t words_source = 0;
  /// The log odds that the sound is speech, from the voice activity detector and acoustic model.
  float speech_logit = 12;
  /// True if the utterance was transcribed. Event::transcript is empty if no words were found.
  bool has_transcript = false;
  /// The mean log probability of the transcript's tokens.
  float token_log_probability = 0;
  /// The transcriber's probability that the utterance holds no speech.
  float no_speech_probability = 0;
  /// The transcriber's likeliest texts, one on each line, starting with Event::transcript.
  std::string hypotheses{};
  /// The log probability of each line of `hypotheses`.
  std::vector<float> hypothesis_log_probabilities{};
};

/// One classified utterance, or an early stop. It owns its data, so a copy can be passed to
/// Model::teach() at any later time.
struct Event {
  double start = 0;  ///< The start of the speech, in seconds on the stream's or clip's clock.
  double end = 0;    ///< The end of the speech, in seconds on the same clock.
  /// `leaning` if `confidence` reaches the threshold, otherwise "unsure". "silence" for a clip
  /// without speech.
  std::string label;
  std::string leaning;  ///< The most probable label, before the threshold is applied.
  /// The probability of `leaning`. With the paper preset, its mean network output.
  float confidence = 0;
  /// From -1 (negative) to +1 (positive). NaN if the model lacks either label.
  float score = std::numeric_limits<float>::quiet_NaN();
  Probabilities probabilities;  ///< The probability of each label.
  std::string phrase;           ///< The detected feedback phrase, or empty.
  /// Like `score`, but from the tone (prosody) alone, ignoring the words.
  float tone = std::numeric_limits<float>::quiet_NaN();
  std::string speaker;  ///< The name of the identified enrolled speaker, or empty.
  /// +1 if `label` is "positive", -1 if it is "negative", otherwise 0. Also 0 if the model has
  /// enrolled speakers and none of them was identified.
  int reward = 0;
  /// True for the first non-zero reward in the response window that Stream::expect() opened.
  bool answer = false;
  Description description;  ///< The features that Model::teach() and Model::classify() need.
  /// The words of the utterance. Empty without a transcriber; see Description::has_transcript.
  std::string transcript{};
  /// True for a request to halt now, whoever spoke. At most one event of an utterance has it. It is
  /// no safety-rated emergency stop.
  bool is_stop = false;
  /// The evidence for a stop, from 0 to 1, which is compared with Stream::stop_threshold().
  float stop_probability = 0;
  /// False for an early stop: a stream's report of a stop whose utterance has not ended. It has the
  /// times of the word and the label "neutral", but no reward, phrase, speaker or features. The
  /// utterance's own event comes later.
  bool is_final = true;

  /// Reserves enough memory that assigning any event of a stream to this one does not allocate.
  YEANAY_API void reserve();
};

/// A time interval.
struct Span {
  double start;  ///< In seconds.
  double end;    ///< In seconds.
};

}  // namespace yeanay
