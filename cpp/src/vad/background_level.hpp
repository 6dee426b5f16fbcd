#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

namespace yeanay::vad {

/// Tracks the level of continuous background speech, such as a television, in blocks of 400 ms.
class BackgroundLevelTracker {
 public:
  void accept_frame(float level_db, bool is_speech) {
    peak_db_ = std::max(peak_db_, level_db);
    speech_frame_count_ += is_speech;
    if (++frame_count_ < kBlockFrames) return;
    std::rotate(block_peaks_.begin(), block_peaks_.begin() + 1, block_peaks_.end());
    block_peaks_.back() =
        2 * speech_frame_count_ > kBlockFrames ? std::optional(peak_db_) : std::nullopt;
    peak_db_ = std::numeric_limits<float>::lowest();
    frame_count_ = speech_frame_count_ = 0;

    auto sorted = block_peaks_;
    std::sort(sorted.begin(), sorted.end());  // blocks without speech come first
    const auto silent_count = std::count(sorted.begin(), sorted.end(), std::nullopt);
    recent_speech_blocks_ = kRecentBlocks - std::count(block_peaks_.end() - kRecentBlocks,
                                                       block_peaks_.end(), std::nullopt);
    level_db_ =
        recent_speech_blocks_ == 0 ? std::nullopt : sorted[(silent_count + 2 * kBlocks) / 3];
  }

  /// Returns the peak level that a third of the stored speech blocks exceed, or nullopt unless
  /// three quarters of the last 6.4 s were speech. A response window requires less speech, since a
  /// long turn by the user is less likely there.
  std::optional<float> get_level_db(bool is_response_expected) const {
    const int min_blocks = is_response_expected ? kMinSpeechBlocksInWindow : kMinSpeechBlocks;
    return recent_speech_blocks_ < min_blocks ? std::nullopt : level_db_;
  }

 private:
  static constexpr int kBlockFrames = 20, kBlocks = 24, kRecentBlocks = 16;
  static constexpr int kMinSpeechBlocks = 12, kMinSpeechBlocksInWindow = 7;

  std::array<std::optional<float>, kBlocks> block_peaks_;  // in dB; nullopt without speech
  std::optional<float> level_db_;
  std::ptrdiff_t recent_speech_blocks_ = 0;
  // The block in progress.
  float peak_db_ = std::numeric_limits<float>::lowest();
  int frame_count_ = 0, speech_frame_count_ = 0;
};

}  // namespace yeanay::vad
