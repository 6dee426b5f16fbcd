// Viterbi alignment of a phone sequence under the CTC topology: each phone lasts at least one
// frame, with optional blanks in between.
//
// A score is the log probability of the best path, minus best_path_weight times that of the best
// unconstrained path, and is at most 0. This normalisation compensates for the low posteriors of
// muffled speech. With a weight of 1, any keyword would match unintelligible speech.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <span>

#include "kws/acoustic_model.hpp"
#include "kws/phone_set.hpp"

namespace yeanay::kws {

/// Paths below kPruneThreshold are pruned. kLogZero is the score where no path exists.
inline constexpr float kPruneThreshold = -20, kLogZero = -100;

/// Element t, from 0 to the frame count, is the best score of a path through the first t frames.
using PathScores = Eigen::Array<float, Eigen::Dynamic, 1, 0, kMaxFrames + 1>;

/// A view of an utterance's phone log posteriors, with shape (frames, phones). It does not own
/// them.
class PhonePosteriors {
 public:
  PhonePosteriors(std::span<const float> log_posteriors, int phone_count, float best_path_weight)
      : values_(log_posteriors.data()),
        phone_count_(phone_count),
        frame_count_(int(log_posteriors.size()) / phone_count) {
    for (int frame = 0; frame < frame_count_; ++frame) {
      frame_normalizers_[frame] =
          best_path_weight * Eigen::ArrayXf::Map(row(frame), phone_count).maxCoeff();
    }
  }

  int frame_count() const { return frame_count_; }
  int phone_count() const { return phone_count_; }
  const float* row(int frame) const { return values_ + frame * phone_count_; }
  float score(int frame, int phone) const { return row(frame)[phone] - frame_normalizers_[frame]; }

  PathScores make_empty_scores() const { return PathScores::Constant(frame_count_ + 1, kLogZero); }

  /// Returns the scores of the paths that consist of blanks only.
  PathScores align_blanks() const {
    PathScores scores(frame_count_ + 1);
    scores[0] = 0;
    for (int frame = 0; frame < frame_count_; ++frame)
      scores[frame + 1] = scores[frame] + score(frame, 0);
    return scores;
  }

  /// Extends the paths in `entry_scores` through `phones` and any trailing blanks. Scores never
  /// increase, so paths at or below `prune_threshold` are pruned.
  PathScores extend_paths(const PathScores& entry_scores, const Phones& phones,
                          float prune_threshold = kPruneThreshold) const {
    PathScores exit_scores = make_empty_scores();
    std::array<float, kMaxPhrasePhones> phone_scores, blank_scores;
    const int count = int(phones.size());
    int last_entry_frame = frame_count_ - 1;
    while (last_entry_frame >= 0 && entry_scores[last_entry_frame] <= prune_threshold)
      --last_entry_frame;
    // Only the first `active_count` phones have unpruned paths.
    for (int frame = 0, active_count = 0;
         frame < frame_count_ && (active_count > 0 || frame <= last_entry_frame); ++frame) {
      if (active_count < count) phone_scores[active_count] = blank_scores[active_count] = kLogZero;
      const int reachable_count = std::min(active_count + 1, count);
      const float blank_score = score(frame, 0);
      float entry_score = entry_scores[frame], best_score = kLogZero;
      active_count = 0;
      for (int index = 0; index < reachable_count; ++index) {
        const float previous_score = std::max(phone_scores[index], blank_scores[index]);
        phone_scores[index] =
            std::max(phone_scores[index], entry_score) + score(frame, phones[index]);
        blank_scores[index] = previous_score + blank_score;
        entry_score = previous_score;
        best_score = std::max(phone_scores[index], blank_scores[index]);
        active_count = best_score > prune_threshold ? index + 1 : active_count;
      }
      if (active_count == count) exit_scores[frame + 1] = best_score;
    }
    return exit_scores;
  }

 private:
  const float* values_;
  int phone_count_, frame_count_;
  std::array<float, kMaxFrames> frame_normalizers_;
};

}  // namespace yeanay::kws
