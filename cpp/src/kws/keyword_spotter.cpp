#include "kws/keyword_spotter.hpp"

namespace yeanay::kws {
namespace {

constexpr int kMaxRepeats = 12;  // as in "no no no no"
// A lower margin is no match. Between this and 0, the decision's context can still accept it.
constexpr float kMinMargin = -2;

/// Sets `best` to the element-wise maximum of itself and `other + offset`, capped at 0.
void merge_scores(PathScores& best, const PathScores& other, float offset = 0) {
  best = best.max((other + offset).min(0.0f));
}

float get_max_score(const PathScores& scores) { return scores.maxCoeff(); }

/// The margins of a phrase if it ends the utterance, and if a pause or a suffix follows it.
struct EndingMargins {
  float get_best() const { return std::max(at_end, before_speech); }
  float at_end, before_speech;
};

/// `path_scores` are those after `pronunciation`.
EndingMargins score_endings(const PathScores& path_scores, const Phones& pronunciation, float boost,
                            const PhonePosteriors& posteriors, const std::vector<Phones>& suffixes,
                            const KeywordSpotterConfig& config) {
  const float partial_boost =
      config.partial_bias_weight * std::min(boost, config.primary_keyword_boost);
  float continuation_score = kLogZero;
  for (int pause_start = 0; pause_start + config.pause_frames <= posteriors.frame_count();
       ++pause_start) {
    float score = path_scores[pause_start];
    for (int frame = 0; frame < config.pause_frames && score > kPruneThreshold; ++frame) {
      score += posteriors.score(pause_start + frame, 0);
    }
    continuation_score = std::max(continuation_score, score);
  }
  if (get_max_score(path_scores) >
      std::max(continuation_score, -config.compute_partial_bias(pronunciation) - partial_boost)) {
    for (const Phones& suffix : suffixes) {
      const float suffix_score = get_max_score(posteriors.extend_paths(path_scores, suffix));
      continuation_score = std::max(
          continuation_score,
          std::min(suffix_score + config.compute_partial_bias(suffix), get_max_score(path_scores)));
    }
  }
  return {path_scores[posteriors.frame_count()] + config.compute_bias(pronunciation) + boost,
          continuation_score + config.compute_partial_bias(pronunciation) + partial_boost};
}

/// One pass over the phrases, for paths that start with given scores.
struct Search {
  /// Skips the phrases of `excluded_label`, if it is not null.
  KeywordMatch run(const PathScores& entry_scores, const std::string* excluded_label) {
    PathScores start_scores = entry_scores;
    for (const Phones& prefix : spotter.prefixes) {
      merge_scores(start_scores, posteriors.extend_paths(entry_scores, prefix),
                   config.prefix_score + config.compute_partial_bias(prefix));
    }
    for (auto first = spotter.phrases.begin(), last = first; first != spotter.phrases.end();
         first = last) {
      last = std::find_if(first, spotter.phrases.end(),
                          [&](auto& phrase) { return phrase.label != first->label; });
      if (!excluded_label || first->label != *excluded_label)
        search_label({first, last}, start_scores);
    }
    if (best.raw_margin <= kMinMargin) return {};
    for (const Phones& confusable : spotter.confusables)
      apply_competitor(entry_scores, confusable, 0);
    for (const Phones& negator : spotter.negators) {
      apply_competitor(posteriors.extend_paths(entry_scores, negator), *best_pronunciation,
                       best.phrase->boost);
    }
    return best.competitor_lead > 0 ? best : KeywordMatch{};
  }

  void search_label(std::span<const Phrase> phrases, PathScores entry_scores) {
    PathScores label_exits = posteriors.make_empty_scores();
    for (int repeat = 0; repeat < kMaxRepeats && get_max_score(entry_scores) > kPruneThreshold;
         ++repeat) {
      PathScores exit_scores = posteriors.make_empty_scores();
      for (const Phrase& phrase : phrases) {
        for (const Phones& pronunciation : phrase.pronunciations) {
          const float score_bias = config.compute_bias(pronunciation) + phrase.boost;
          const float prune_threshold = std::max(kMinMargin - score_bias, kPruneThreshold);
          const PathScores path_scores =
              posteriors.extend_paths(entry_scores, pronunciation, prune_threshold);
          if (get_max_score(path_scores) <= prune_threshold) continue;
          merge_scores(exit_scores, path_scores, config.compute_partial_bias(pronunciation));
          if (get_max_score(path_scores) <= best.raw_margin - score_bias) continue;
          const EndingMargins margins = score_endings(path_scores, pronunciation, phrase.boost,
                                                      posteriors, spotter.suffixes, config);
          if (margins.get_best() <= best.raw_margin) continue;
          best = {.phrase = &phrase,
                  .raw_margin = margins.get_best(),
                  .ends_utterance = margins.at_end >= margins.before_speech};
          best_pronunciation = &pronunciation;
        }
      }
      merge_scores(label_exits, exit_scores);
      entry_scores = exit_scores;
    }
    if (get_max_score(label_exits) > get_max_score(opening_exits)) {
      opening_exits = label_exits;
      opening_label = &phrases[0].label;
    }
  }

  void apply_competitor(const PathScores& entry_scores, const Phones& pronunciation, float boost) {
    const float margin = score_endings(posteriors.extend_paths(entry_scores, pronunciation),
                                       pronunciation, boost, posteriors, spotter.suffixes, config)
                             .get_best();
    best.competitor_lead =
        std::min(best.competitor_lead, best.raw_margin - margin + config.competitor_margin);
  }

  const KeywordSpotter& spotter;
  const PhonePosteriors& posteriors;
  const KeywordSpotterConfig& config;
  KeywordMatch best{};
  const Phones* best_pronunciation = nullptr;
  // The label whose phrases best fit the start of the utterance, and the scores after them.
  const std::string* opening_label = nullptr;
  PathScores opening_exits = posteriors.make_empty_scores();
};

}  // namespace

KeywordSpotterConfig::KeywordSpotterConfig(const storage::Archive& archive)
    : score_bias(float(archive.scalar("match.allowance"))),
      score_bias_per_phone(float(archive.scalar("match.allowance_per_phone"))),
      best_path_weight(float(archive.scalar("match.best_path_share"))),
      prefix_score(float(archive.scalar("match.extra_word"))),
      partial_bias_weight(float(archive.scalar("match.opening_share"))),
      pause_frames(int(std::clamp<double>(archive.scalar("match.pause_steps"), 0, kMaxFrames))),
      competitor_margin(float(archive.scalar("match.head_start"))),
      custom_keyword_boost(float(archive.scalar("match.unpractised"))),
      primary_keyword_boost(float(archive.scalar("match.commonest"))),
      max_template_distance(float(archive.scalar("match.own_distance"))) {}

KeywordMatches KeywordSpotter::detect(const PhonePosteriors& posteriors,
                                      const KeywordSpotterConfig& config) const {
  Search first{*this, posteriors, config};
  const KeywordMatch best = first.run(posteriors.align_blanks(), nullptr);
  if (!first.opening_label || get_max_score(first.opening_exits) <= 2 * kMinMargin)
    return {best, {}};
  const KeywordMatch correction =
      Search{*this, posteriors, config}.run(first.opening_exits, first.opening_label);
  // One phrase that explains the whole utterance, as "no good" does, is not corrected by its part.
  const bool is_explained = best.phrase && correction.phrase &&
                            (best.phrase->label == correction.phrase->label ||
                             (best.ends_utterance && best.raw_margin >= correction.raw_margin));
  return {best, is_explained ? KeywordMatch{} : correction};
}

}  // namespace yeanay::kws
