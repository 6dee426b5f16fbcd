#include "echo/path_tracker.hpp"

#include <cmath>

namespace yeanay::echo {
namespace {

// A new filter starts this many samples before the peak, which need not be the first arrival.
constexpr int kLeadingTaps = 100;
// A filter cancels well if its error is below this fraction of the microphone's level.
constexpr float kMaxErrorRatio = 0.2f, kErrorLevelDecay = 0.85f;
constexpr int kSaveInterval = 4;  // blocks

// A peak starts a trial if it has this score, and is this many samples from the current delay.
// Without a saved filter the peak may be any early reflection, so the distance is larger.
constexpr float kMinScore = 6;
constexpr double kMinJump = 1.5, kMinUnmatchedJump = 60;
// The work that a trial may do per block. Reading the playback costs 1.
constexpr int kTrialBudget = 24, kFilterCost = 4;
// A candidate wins with this fraction of the current error. The first path needs less evidence, and
// from kCertainScore on only has to reduce the error.
constexpr float kTrialErrorRatio = 0.7f, kFirstErrorRatio = 0.85f, kCertainScore = 12;

constexpr float kMaxEnergy = 1e30f;
constexpr double kMaxExtrapolatedBlocks = 4000;  // of the drift, across a gap

Frame read_emphasised_frame(const PlaybackRing& playback, std::int64_t first) {
  std::array<float, kFrameSize + 1> samples;
  playback.read(first - 1, samples);
  Frame frame;
  for (int n = 0; n < kFrameSize; ++n) frame[n] = samples[n + 1] - kPreemphasis * samples[n];
  return frame;
}

/// Extreme changes of level can overflow the filter. The comparison is also false for NaN.
bool has_diverged(const EchoEstimate& estimate) {
  return !(estimate.error_energy + sum_bins(estimate.residual_powers) < kMaxEnergy);
}

}  // namespace

void PathTracker::reset() {
  paths_[current_index_].reference.reset();
  has_path_ = false;
  trial_.reset();
  has_saved_filter_ = false;
}

void PathTracker::skip(double block_count) {
  trial_.reset();
  history_.clear();
  if (!has_path_) return;
  paths_[current_index_].reference.predict(std::min(block_count, kMaxExtrapolatedBlocks));
  paths_[current_index_].clear_history();
}

int PathTracker::get_echo_delay() const {
  return int(paths_[current_index_].reference.get_delay() + kLeadingTaps);
}

/// Returns the frame that ends with block `block_index`, of the playback after the saved filter.
/// That correlates with a reverberant echo much better than the playback itself does.
Frame PathTracker::filter_playback(const FrameTransform& transform, const PlaybackRing& playback,
                                   std::int64_t block_index) {
  const std::int64_t first = (block_index - 1) * kBlockSize;
  transform.forward(read_emphasised_frame(playback, first), playback_bins_[block_index]);
  if (!has_saved_filter_) return read_emphasised_frame(playback, first - kLeadingTaps);
  alignas(64) Bins bins{};
  for (int index = 0; index < kMatchedPartitions; ++index) {
    kernels::active().multiply_add_bins(saved_filter_.get_partitions()[index].weights,
                                        playback_bins_[block_index - index], bins);
  }
  Frame frame;
  transform.inverse(bins, frame);
  std::ranges::copy(previous_filtered_block_, frame.begin());
  std::copy_n(frame.begin() + kBlockSize, kBlockSize, previous_filtered_block_.begin());
  return frame;
}

Frame PathTracker::read_microphone_frame(std::int64_t block_index) const {
  Frame frame;
  std::ranges::copy(history_[block_index - 1].microphone.samples, frame.begin());
  std::ranges::copy(history_[block_index].microphone.samples, frame.begin() + kBlockSize);
  return frame;
}

void PathTracker::process(const FrameTransform& transform, const PlaybackRing& playback,
                          std::int64_t block_index, const MicrophoneBlock& microphone,
                          const Powers& noise_powers, EchoEstimate& estimate) {
  EchoPath& path = paths_[current_index_];
  if (has_path_) path.reference.advance(transform, playback, block_index);
  path.process(transform, microphone, noise_powers, estimate);
  if (has_diverged(estimate)) {
    reset();
    estimate = {{}, {}, compute_energy(microphone.samples.data()), 0};
  }
  history_[block_index] = {microphone, estimate.error_energy};
  microphone_level_ =
      kErrorLevelDecay * microphone_level_ + compute_energy(microphone.samples.data());
  error_level_ = kErrorLevelDecay * error_level_ + estimate.error_energy;

  delay_estimator_.append_playback(transform, filter_playback(transform, playback, block_index));
  if (error_level_ >= kMaxErrorRatio * microphone_level_) {
    const DelayEstimate peak =
        delay_estimator_.correlate(transform, read_microphone_frame(block_index));
    const double distance = std::abs(peak.lag - path.reference.get_delay());
    const bool is_new_delay =
        !has_path_ || distance > (has_saved_filter_ ? kMinJump : kMinUnmatchedJump);
    if (!trial_ && peak.score > kMinScore && is_new_delay) start_trial(playback, block_index, peak);
  } else if (block_index % kSaveInterval == 0 && !trial_) {
    saved_filter_ = path.get_filter();
    has_saved_filter_ = true;
  }
  if (trial_) continue_trial(transform, playback, block_index, noise_powers, estimate);
}

void PathTracker::start_trial(const PlaybackRing& playback, std::int64_t block_index,
                              DelayEstimate peak) {
  const std::int64_t first_block = block_index + 1 - kReplayBlocks;
  EchoPath& candidate = paths_[1 - current_index_];
  candidate.reference.copy_parameters(paths_[current_index_].reference);
  candidate.reference.restart(peak.lag, kReplayBlocks + kPrerollBlocks);
  if (has_saved_filter_) {
    candidate.restore_filter(saved_filter_);
  } else {
    float microphone_energy = 0, playback_energy = kMinPower;
    for (std::int64_t index = first_block; index <= block_index; ++index) {
      const Frame frame = read_emphasised_frame(
          playback, index * kBlockSize - std::llround(peak.lag) - kLeadingTaps);
      playback_energy += compute_energy(frame.data());
      microphone_energy += compute_energy(history_[index].microphone.samples.data());
    }
    // The frames count each sample of the playback twice.
    candidate.reset_filter(2 * microphone_energy / playback_energy);
  }
  trial_ = {first_block, first_block - kPrerollBlocks, peak.score};
}

/// If the candidate catches up and wins, replaces `estimate` with the candidate's.
void PathTracker::continue_trial(const FrameTransform& transform, const PlaybackRing& playback,
                                 std::int64_t block_index, const Powers& noise_powers,
                                 EchoEstimate& estimate) {
  Trial& trial = *trial_;
  EchoPath& candidate = paths_[1 - current_index_];
  EchoEstimate candidate_estimate{};
  for (int cost = 0; trial.next_block <= block_index; ++trial.next_block) {
    if (cost >= kTrialBudget) return;
    candidate.reference.advance(transform, playback, trial.next_block);
    cost += !candidate.reference.is_silent();
    if (trial.next_block < trial.first_block) continue;
    const PastBlock& past = history_[trial.next_block];
    candidate.process(transform, past.microphone, noise_powers, candidate_estimate);
    trial.current_energy +=
        std::min(past.error_energy, compute_energy(past.microphone.samples.data()));
    trial.candidate_energy += candidate_estimate.error_energy;
    if (candidate.reference.is_silent()) continue;
    cost += candidate.is_learning() ? 2 * kFilterCost : kFilterCost;
    ++trial.active_count;
  }
  const float first_ratio = trial.score > kCertainScore ? 1 : kFirstErrorRatio;
  const float max_ratio = has_path_ ? kTrialErrorRatio : first_ratio;
  if (trial.candidate_energy < max_ratio * trial.current_energy &&
      !has_diverged(candidate_estimate)) {
    current_index_ = 1 - current_index_;
    has_path_ = true;
    estimate = candidate_estimate;
    estimate.change_age = trial.active_count;
  }
  trial_.reset();
}

}  // namespace yeanay::echo
