#include "kws/stop_detector.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace yeanay::kws {
namespace {

// The logit is 0 for an isolated phrase whose margin is 0. The weights were fitted to "stop", other
// words and talk by training speakers, and to sentences by training voices.
constexpr float kMarginWeight = 0.94f;
// A phrase that follows neither a pause nor a prefix loses at most kMaxContextPenalty.
constexpr float kContextWeight = 1.5f, kMaxContextPenalty = 4;
// An inhibitor counts from kMinInhibitorScore on, unless a prefix leads it by kMinPrefixLead.
constexpr float kInhibitorWeight = 3, kMinInhibitorScore = -0.55f, kMinPrefixLead = 1.45f;
constexpr float kContextBiasPerPhone = 1.2f, kSuffixBiasPerPhone = 0.7f;
// The end of the speech is certain after this many VAD frames, and after this drop in level.
constexpr float kEndFrames = 10, kEndFrameWeight = 0.34f, kEndDropDb = 20, kEndDropWeight = 0.24f;

// In VAD frames: how late the acoustic model emits a phone, and how long a match stays a candidate.
constexpr int kEmissionDelayFrames = 8, kMaxMatchAgeFrames = 18;
constexpr float kMinPathScore = -12, kMinStopLogit = -10;  // anything lower is pruned
// After a phone of a phrase has this score, the next kUrgentFrameCount frames are urgent.
constexpr float kMinPartialScore = -4;
constexpr int kUrgentFrameCount = 4;
// A phrase above this margin has its context aligned, for as many frames as a suffix can take.
constexpr float kMinTriggerMargin = -4;
constexpr int kMaxSuffixFrameCount = 25;

}  // namespace

float StopDetector::Aligner::advance(Token entry, const Observation& observation) {
  float best_score = kLogZero;
  const std::size_t reachable_count = std::min(active_count_ + 1, phones_.size());
  active_count_ = 0;
  for (std::size_t index = 0; index < reachable_count; ++index) {
    Token &phone = states_[2 * index], &blank = states_[2 * index + 1];
    const Token exit = std::max(phone, blank);
    entry.last_phone_frame = observation.end_frame;
    phone = std::max(phone, entry);
    phone.score += float(observation.scores[phones_[index]]);
    phone.peak_db = std::max(phone.peak_db, observation.level_db);
    best_score = std::max(best_score, phone.score);
    entry = blank = exit;
    blank.score += float(observation.scores[0]);
    if (std::max(phone, blank).score > kMinPathScore) active_count_ = index + 1;
  }
  std::fill(states_.begin() + 2 * active_count_, states_.begin() + 2 * reachable_count, Token());
  return best_score;
}

StopDetector::StopDetector(const StopGrammar& grammar, const KeywordSpotterConfig& config)
    : config_(config),
      prefixes_(grammar.prefixes.begin(), grammar.prefixes.end()),
      inhibitors_(grammar.inhibitors.begin(), grammar.inhibitors.end()),
      confusables_(grammar.confusables.begin(), grammar.confusables.end()),
      suffixes_(grammar.suffixes.begin(), grammar.suffixes.end()),
      history_(kHistoryFrameCount) {
  for (const Phrase& phrase : grammar.phrases) {
    for (const Phones& phones : phrase.pronunciations) {
      pronunciations_.push_back({Aligner(phones), std::vector(kContextCount, Aligner(phones)),
                                 config.compute_bias(phones) + phrase.boost});
    }
  }
}

void StopDetector::reset() {
  for (Pronunciation& pronunciation : pronunciations_) pronunciation.trigger.reset();
  reset_contexts();
  frame_count_ = context_frame_count_ = urgent_frame_count_ = triggered_frame_count_ = 0;
  best_match_.reset();
}

void StopDetector::reset_contexts() {
  for (Pronunciation& pronunciation : pronunciations_) {
    std::ranges::for_each(pronunciation.aligners, &Aligner::reset);
  }
  for (auto* words : {&prefixes_, &inhibitors_, &confusables_, &suffixes_}) {
    std::ranges::for_each(*words, &Aligner::reset);
  }
  blank_scores_ = {};
  prefix_score_ = inhibitor_score_ = kLogZero;
  phrase_exit_ = {};
}

std::optional<StopMatch> StopDetector::pop_best_match() {
  return std::exchange(best_match_, std::nullopt);
}

/// Returns the best exit from any of the words.
StopDetector::Token StopDetector::advance_words(std::vector<Aligner>& words, Token entry,
                                                const Observation& observation,
                                                float bias_per_phone) {
  Token best_exit;
  for (Aligner& word : words) {
    word.advance(entry, observation);
    if (!word.has_exit()) continue;
    Token exit = word.get_exit();
    exit.score += bias_per_phone * word.get_phone_count();
    // A long pause separates a word from what follows, as in "Don't! Stop!".
    if (observation.end_frame - exit.last_phone_frame <= kMaxMatchAgeFrames) {
      best_exit = std::max(best_exit, exit);
    }
  }
  return best_exit;
}

/// Returns the phrase's best path, with the logit that it has if the speech ends after it.
StopDetector::Token StopDetector::score_phrase(const Pronunciation& pronunciation,
                                               float confusable_score) {
  Token token = pronunciation.aligners[kAnything].get_exit();
  const auto score_context = [&](Context context) {
    return pronunciation.aligners[context].get_exit().score - token.score;
  };
  const float prefix = score_context(kPrefix);
  const float support = std::min(std::max(score_context(kPause), prefix), 0.0f);
  const float inhibition =
      score_context(kInhibitor) - std::max(kMinInhibitorScore, prefix - kMinPrefixLead);
  const float margin = token.score + std::min(pronunciation.bias, -confusable_score);
  token.score = kMarginWeight * margin + std::max(kContextWeight * support, -kMaxContextPenalty) -
                kInhibitorWeight * std::max(inhibition, 0.0f);
  return token;
}

void StopDetector::score_ending(Token token, const Observation& observation) {
  const float age = float(observation.end_frame - token.last_phone_frame);
  const float drop_db = std::max(token.peak_db - observation.level_db, 0.0f);
  const float logit = token.score + kEndFrameWeight * std::min(age - kEndFrames, 0.0f) +
                      kEndDropWeight * std::min(drop_db - kEndDropDb, 0.0f);
  if (age > kMaxMatchAgeFrames || logit < kMinStopLogit) return;
  const float probability = 1 / (1 + std::exp(-logit));
  if (best_match_ && probability <= best_match_->probability) return;
  best_match_ = {probability, std::max(token.start_frame - kEmissionDelayFrames, 0),
                 token.last_phone_frame};
}

void StopDetector::accept_posteriors(std::span<const float> log_posteriors, int end_frame,
                                     float level_db) {
  Observation& observation = history_[frame_count_++ % kHistoryFrameCount];
  const float normalizer = config_.best_path_weight * std::ranges::max(log_posteriors);
  std::ranges::transform(log_posteriors, observation.scores.begin(),
                         [&](float value) { return Eigen::half(value - normalizer); });
  observation.end_frame = end_frame;
  observation.level_db = level_db;
  if (advance_triggers(observation)) triggered_frame_count_ = kMaxSuffixFrameCount;
  if (triggered_frame_count_ == 0) return;
  --triggered_frame_count_;
  if (frame_count_ - context_frame_count_ > kHistoryFrameCount) {
    reset_contexts();
    blank_scores_.fill(kLogZero);
    context_frame_count_ = frame_count_ - kHistoryFrameCount;
  }
  while (context_frame_count_ < frame_count_) {
    advance_contexts(history_[context_frame_count_++ % kHistoryFrameCount]);
  }
}

bool StopDetector::advance_triggers(const Observation& observation) {
  const Token entry{0, observation.end_frame, observation.end_frame, observation.level_db};
  urgent_frame_count_ = std::max(urgent_frame_count_ - 1, 0);
  bool has_exit = false;
  for (auto& [trigger, aligners, bias] : pronunciations_) {
    if (trigger.advance(entry, observation) > kMinPartialScore) {
      urgent_frame_count_ = kUrgentFrameCount;
    }
    has_exit |= trigger.has_exit() && trigger.get_exit().score + bias > kMinTriggerMargin;
  }
  return has_exit;
}

void StopDetector::advance_contexts(const Observation& observation) {
  const int end_frame = observation.end_frame;
  const auto make_entry = [&](float score) {
    return Token{score, end_frame, end_frame, observation.level_db};
  };

  const float pause_score = std::accumulate(blank_scores_.begin(), blank_scores_.end(), 0.0f);
  const float entry_scores[kContextCount] = {0, pause_score, prefix_score_, inhibitor_score_};
  const float confusable_score = advance_words(confusables_, make_entry(0), observation, 0).score;
  score_ending(advance_words(suffixes_, phrase_exit_, observation, kSuffixBiasPerPhone),
               observation);
  phrase_exit_ = {};
  for (Pronunciation& pronunciation : pronunciations_) {
    for (int context = 0; context < kContextCount; ++context) {
      pronunciation.aligners[context].advance(make_entry(entry_scores[context]), observation);
    }
    if (!pronunciation.aligners[kAnything].has_exit()) continue;
    const Token token = score_phrase(pronunciation, confusable_score);
    score_ending(token, observation);
    phrase_exit_ = std::max(phrase_exit_, token);
  }

  // A prefix follows a pause or another prefix, as in "no no stop".
  const Token prefix_entry = make_entry(std::max(pause_score, std::min(prefix_score_, 0.0f)));
  prefix_score_ = advance_words(prefixes_, prefix_entry, observation, kContextBiasPerPhone).score;
  inhibitor_score_ =
      advance_words(inhibitors_, make_entry(0), observation, kContextBiasPerPhone).score;
  std::shift_left(blank_scores_.begin(), blank_scores_.end(), 1);
  // An utterance that interrupts other speech has that speech in its leading context.
  blank_scores_.back() =
      end_frame > vad::kLeadingContextFrames + 4 ? float(observation.scores[0]) : 0;
}

}  // namespace yeanay::kws
