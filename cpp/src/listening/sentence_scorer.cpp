#include "listening/sentence_scorer.hpp"

namespace yeanay::listening {
namespace {

constexpr std::size_t kMaxSentenceTokens = text::Classifier::kMaxStackTokens;
// The text classifier takes most of the time, so it sees only this many tokens of an utterance's
// hypotheses, and none that is improbable, or whose words are rare in feedback.
constexpr int kTokenBudget = 18, kTokensPerCall = 1;
constexpr float kMinHypothesisProbability = 0.04f, kMinFeedbackLogOdds = -2.5f;
// Below this lead, other words explain the phones so much better that a keyword is dropped.
constexpr float kMinCompetitorLead = -2;

}  // namespace

SentenceScorer::SentenceScorer(const ModelData& data) : data_(data) {
  if (!data.acoustic->spotter.graph) return;
  decoder_.emplace(*data.acoustic->spotter.graph, data.acoustic->vocabulary->decoder_config);
  text_scorer_.emplace(data, TextSource::kDecoded);
  tokens_.reserve(kMaxSentenceTokens);
}

bool SentenceScorer::collect_tokens(const kws::WordSequence& sequence) {
  tokens_.clear();
  const auto append_token = [&](std::string_view token) {
    if (tokens_.size() < kMaxSentenceTokens) tokens_.push_back(token);
  };
  float log_odds = 0;
  for (int index = 0; index < sequence.length; ++index) {
    const kws::WordGraph::Word& word = data_.acoustic->spotter.graph->words[sequence.words[index]];
    log_odds += word.feedback_log_odds;
    std::string_view remainder = word.tokens;
    for (std::size_t end; (end = remainder.find(' ')) != remainder.npos;) {
      append_token(remainder.substr(0, end));
      remainder.remove_prefix(end + 1);
    }
    append_token(remainder);
    if (index + 1 < sequence.length && sequence.pause_mask >> index & 1) append_token(",");
  }
  return log_odds > kMinFeedbackLogOdds && tokens_.size() < kMaxSentenceTokens;
}

SentenceMatch SentenceScorer::score(const kws::PhonePosteriors& posteriors, bool is_response) {
  const AcousticComponent& acoustic = *data_.acoustic;
  SentenceMatch match{acoustic.spotter.detect(posteriors, acoustic.vocabulary->config)};
  if (!decoder_) return match;
  const kws::WordHypotheses hypotheses = decoder_->decode(posteriors);
  score_sequences(hypotheses, is_response, match);
  for (kws::KeywordMatch* keyword : {&match.keywords.best, &match.keywords.correction}) {
    if (!keyword->phrase) continue;
    keyword->competitor_lead = decision::to_logit(
        match.decoded->probabilities[find_label_index(data_.labels, keyword->phrase->label)]);
    if (hypotheses.list.empty()) continue;
    // The spotter's lenient margin for a user's phrase also accepts its negation.
    if (!keyword->phrase->is_built_in) {
      keyword->raw_margin = std::min(keyword->raw_margin, keyword->competitor_lead);
    }
    if (keyword->competitor_lead < kMinCompetitorLead) *keyword = {};
  }
  return match;
}

void SentenceScorer::score_sequences(const kws::WordHypotheses& hypotheses, bool is_response,
                                     SentenceMatch& match) {
  decision::DecodedScores& scores = match.decoded.emplace();
  if (hypotheses.list.empty()) return;
  scores.log_likelihood = hypotheses.log_likelihood;
  scores.phone_count = hypotheses.list[0].sequence.phone_count;
  int remaining_budget = kTokenBudget;
  float unseen_probability = 1;
  for (const auto& [sequence, probability] : hypotheses.list) {
    if (remaining_budget <= 0 || probability < kMinHypothesisProbability) break;
    unseen_probability -= probability;
    if (!collect_tokens(sequence)) continue;
    remaining_budget -= int(tokens_.size()) + kTokensPerCall;
    const TextMatch text = text_scorer_->score(tokens_, is_response);
    for (std::size_t label = 0; label < data_.labels.size(); ++label) {
      scores.probabilities[label] += probability * text.probabilities[label];
    }
    if (!text.phrase) continue;
    const kws::Phrase*& phrase = match.phrases[find_label_index(data_.labels, text.phrase->label)];
    if (!phrase) phrase = text.phrase;
  }
  // The remaining hypotheses are assumed to resemble those that were seen.
  for (float& probability : scores.probabilities) {
    probability /= std::max(1 - unseen_probability, 0.5f);
  }
}

}  // namespace yeanay::listening
