// Detects a request to halt frame by frame, anywhere in an utterance.
#pragma once

#include <optional>
#include <utility>

#include "kws/stop_phrases.hpp"

namespace yeanay::kws {

struct StopMatch {
  float probability = 0;
  std::int64_t start_frame = 0, end_frame = 0;  // VAD frames
};

/// Scores each phrase of a StopGrammar with a logistic function of four kinds of evidence: how well
/// it fits the phones, what precedes it, the blank frames after it, and the drop in level after it.
/// Most speech contains no phrase, so the words around one are aligned only once it may have ended.
/// Only the constructor allocates.
class StopDetector : public PosteriorSink {
 public:
  /// `config` must outlive this object.
  StopDetector(const StopGrammar& grammar, const KeywordSpotterConfig& config);

  void reset();
  void accept_posteriors(std::span<const float> log_posteriors, int end_frame,
                         float level_db) override;

  /// Returns the most probable match since the previous call or reset().
  std::optional<StopMatch> pop_best_match();
  /// True while the latest frames may be part of a phrase, so that the next are urgent.
  bool has_partial_match() const { return urgent_frame_count_ > 0; }

 private:
  /// The best path into a state.
  struct Token {
    bool operator<(const Token& other) const { return score < other.score; }

    float score = kLogZero;
    int start_frame = 0, last_phone_frame = 0;  // VAD frames: where its first and last phone begin
    float peak_db = 0;
  };

  /// One frame of the acoustic model.
  struct Observation {
    std::array<Eigen::half, kMaxPhones> scores;  // half precision keeps the history small
    int end_frame;
    float level_db;
  };

  /// Viterbi alignment of one pronunciation under the CTC topology, one frame at a time.
  class Aligner {
   public:
    explicit Aligner(const Phones& phones) : phones_(phones), states_(2 * phones.size()) {}

    void reset() { std::fill_n(states_.begin(), 2 * std::exchange(active_count_, 0), Token()); }
    /// `entry` is the best path that ends just before this frame. Returns the best score of a path
    /// that is in a phone at this frame.
    float advance(Token entry, const Observation& observation);
    /// Returns the best path through all phones, and through any blanks after them.
    Token get_exit() const { return std::max(states_.end()[-2], states_.back()); }
    bool has_exit() const { return active_count_ == phones_.size(); }
    std::size_t get_phone_count() const { return phones_.size(); }

   private:
    Phones phones_;
    std::vector<Token> states_;     // each phone, followed by its blank
    std::size_t active_count_ = 0;  // only this many phones have unpruned paths
  };

  /// What a path requires before its phrase.
  enum Context { kAnything, kPause, kPrefix, kInhibitor, kContextCount };

  struct Pronunciation {
    Aligner trigger;                // runs on every frame, after anything
    std::vector<Aligner> aligners;  // by Context
    float bias;
  };

  /// The context aligners start this many frames before a trigger, at most.
  static constexpr int kHistoryFrameCount = 40;

  void reset_contexts();
  /// Advances the triggers. Returns true if a phrase may end in this frame.
  bool advance_triggers(const Observation& observation);
  /// Advances the phrases in each Context and the words around them, and scores the endings.
  void advance_contexts(const Observation& observation);
  static Token advance_words(std::vector<Aligner>& words, Token entry,
                             const Observation& observation, float bias_per_phone);
  static Token score_phrase(const Pronunciation& pronunciation, float confusable_score);
  void score_ending(Token token, const Observation& observation);

  const KeywordSpotterConfig& config_;
  std::vector<Pronunciation> pronunciations_;
  std::vector<Aligner> prefixes_, inhibitors_, confusables_, suffixes_;

  std::vector<Observation> history_;               // a ring buffer
  int frame_count_ = 0, context_frame_count_ = 0;  // accepted, and passed to advance_contexts()
  std::array<float, 6> blank_scores_{};            // of the latest frames, which make a pause
  float prefix_score_ = kLogZero, inhibitor_score_ = kLogZero;
  Token phrase_exit_;  // its score is a logit
  int urgent_frame_count_ = 0;
  int triggered_frame_count_ = 0;  // the contexts keep up with this many further frames
  std::optional<StopMatch> best_match_;
};

}  // namespace yeanay::kws
