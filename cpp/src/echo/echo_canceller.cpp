#include "echo/echo_canceller.hpp"

#include <cmath>

#include "echo/path_tracker.hpp"
#include "echo/suppressor.hpp"

namespace yeanay::echo {
namespace {

// The microphone is delayed by this much, so that the filter can start before an echo of no delay.
constexpr int kMicrophoneDelay = EchoCanceller::kMaxLatency - kFrameSize;
static_assert(EchoCanceller::kMaxDelay + kMicrophoneDelay <=
              (DelayEstimator::kLagCount - 1) * kBlockSize);
constexpr int kHistoryBlocks = 1024;
// After this many lost samples, no earlier playback matters.
constexpr int kMaxSkip = kMaxReferenceDelay + kPartitionCount * kBlockSize;
// The microphone's offset is its mean over about this many blocks.
constexpr int kOffsetBlocks = 64;
// A change of the path may precede its estimated start by kChangeMarginBlocks.
constexpr int kChangeMarginBlocks = 4, kMaxRevisedBlocks = 64;

}  // namespace

/// A position is the clock without what each skip has beyond kMaxSkip. The microphone's sample at
/// position n is stored at n + kMicrophoneDelay.
class EchoCanceller::Engine {
 public:
  std::span<const float> consume(std::size_t& count, std::span<const float>& microphone,
                                 std::span<const float>& playback) {
    const int size = int(std::min<std::size_t>(count, kBlockSize - position_ % kBlockSize));
    write(size, microphone, playback);
    microphone = microphone.subspan(microphone.empty() ? 0 : size);
    playback = playback.subspan(playback.empty() ? 0 : size);
    count -= size;
    position_ += size;
    if (position_ >= (next_block_ + 1) * kBlockSize) process_block();
    return emit(position_ / kBlockSize * kBlockSize - kBlockSize - kMicrophoneDelay);
  }

  /// Processes ahead, as if the input that follows were lost.
  std::span<const float> drain() {
    if (emitted_end_ == position_) return {};
    write(kMaxLatency + kBlockSize, {}, {});
    while ((next_block_ - 1) * kBlockSize - kMicrophoneDelay < position_) process_block();
    return emit(position_);
  }

  void skip(std::uint64_t count);
  float estimate_echo_fraction(std::uint64_t first, std::uint64_t last) const;

 private:
  struct Energies {
    float total, echo;
  };

  /// Stores `count` samples at the current position. An empty span stands for lost samples.
  void write(int count, std::span<const float> microphone, std::span<const float> playback) {
    for (int index = 0; index < count; ++index) {
      const std::int64_t position = position_ + index;
      microphone_[position + kMicrophoneDelay] = microphone.empty() ? 0 : microphone[index];
      mask_[position + kMicrophoneDelay] = !microphone.empty();
      playback_[position] = playback.empty() ? 0 : playback[index];
      is_playback_lost_[position] = playback.empty();
    }
  }

  MicrophoneBlock read_microphone_block(std::int64_t block_index) {
    std::array<float, kBlockSize + 1> samples, mask;
    microphone_.read(block_index * kBlockSize - 1, samples);
    mask_.read(block_index * kBlockSize - 1, mask);
    MicrophoneBlock block;
    for (int n = 0; n < kBlockSize; ++n) {
      block.mask[n] = mask[n] * mask[n + 1];
      block.samples[n] = block.mask[n] * (samples[n + 1] - kPreemphasis * samples[n]);
    }
    const float valid_count = compute_energy(block.mask.data());
    block.is_complete = valid_count == kBlockSize;
    const kernels::Dot dot{0, 0, kBlockSize};
    float total;
    kernels::active().dots(block.samples.data(), block.mask.data(), &dot, 1, &total);
    offset_weight_ = std::min<float>(offset_weight_ + valid_count, kOffsetBlocks * kBlockSize);
    offset_ += (total - valid_count * offset_) / std::max(offset_weight_, 1.0f);
    kernels::active().add_scaled(-offset_, block.mask.data(), kBlockSize, block.samples.data());
    return block;
  }

  void process_block() {
    const std::int64_t block_index = next_block_++;
    const MicrophoneBlock microphone = read_microphone_block(block_index);
    EchoEstimate estimate;
    tracker_.process(transform_, playback_, block_index, microphone, suppressor_.get_noise_powers(),
                     estimate);
    std::array<bool, kBlockSize> is_lost;
    is_playback_lost_.read(block_index * kBlockSize - tracker_.get_echo_delay(), is_lost);
    Suppressor::Result result;
    suppressor_.process(transform_, microphone, estimate,
                        float(std::ranges::count(is_lost, true)) / kBlockSize, result);
    float correction = corrections_[(block_index - 1) * kBlockSize - 1];
    for (int n = 0; n < kBlockSize; ++n) {
      correction = kPreemphasis * correction + (previous_echo_[n] + result.removed[n]);
      corrections_[(block_index - 1) * kBlockSize + n] = correction;
    }
    previous_echo_ = estimate.echo;

    energies_[block_index] = {result.energy, result.echo_energy};
    if (estimate.change_age == 0) return;
    // The suppressor did not know of the change until now, so what it passed since then was echo.
    for (int age = 0; age < std::min(estimate.change_age + kChangeMarginBlocks, kMaxRevisedBlocks);
         ++age) {
      energies_[block_index - age].echo = energies_[block_index - age].total;
    }
  }

  std::span<const float> emit(std::int64_t end) {
    std::size_t count = 0;
    for (; emitted_end_ < end; ++emitted_end_) {
      const std::int64_t index = emitted_end_ + kMicrophoneDelay;
      output_[count++] = mask_[index] * (microphone_[index] - corrections_[index]);
    }
    return {output_.data(), count};
  }

  FrameTransform transform_;
  PathTracker tracker_;
  Suppressor suppressor_;
  PlaybackRing playback_;
  Ring<bool, kPlaybackRingSize> is_playback_lost_;
  Ring<float, 2048> microphone_, mask_, corrections_;
  Ring<Energies, kHistoryBlocks> energies_;  // of the frame that ends with each block
  Block previous_echo_{};
  std::array<float, kMaxLatency> output_{};
  std::int64_t position_ = 0, emitted_end_ = 0, next_block_ = 0;
  std::uint64_t omitted_count_ = 0;  // the clock minus position_
  float offset_ = 0, offset_weight_ = 0;
};

void EchoCanceller::Engine::skip(std::uint64_t count) {
  const int size = int(std::min<std::uint64_t>(count, kMaxSkip));
  write(size, {}, {});
  emitted_end_ = position_ += size;
  omitted_count_ += count - size;
  if (next_block_ >= position_ / kBlockSize) return;
  tracker_.skip(double(position_ / kBlockSize - next_block_) + double(count - size) / kBlockSize);
  for (; next_block_ < position_ / kBlockSize; ++next_block_) energies_[next_block_] = {};
}

float EchoCanceller::Engine::estimate_echo_fraction(std::uint64_t first, std::uint64_t last) const {
  const auto to_block = [&](std::uint64_t clock) {
    const std::int64_t position = std::int64_t(clock - omitted_count_) + kMicrophoneDelay;
    return std::clamp(position / kBlockSize, next_block_ - kHistoryBlocks, next_block_);
  };
  float total = 0, echo = 0;
  for (std::int64_t index = to_block(first); index < std::min(to_block(last) + 1, next_block_);
       ++index) {
    total += energies_[index].total;
    echo += energies_[index].echo;
  }
  return total > 0 ? echo / total : 0;
}

EchoCanceller::EchoCanceller() : engine_(std::make_unique<Engine>()) {}
EchoCanceller::~EchoCanceller() = default;

std::span<const float> EchoCanceller::consume(std::size_t& count,
                                              std::span<const float>& microphone,
                                              std::span<const float>& playback) {
  return engine_->consume(count, microphone, playback);
}

std::span<const float> EchoCanceller::drain() { return engine_->drain(); }
void EchoCanceller::skip(std::uint64_t count) { engine_->skip(count); }

float EchoCanceller::estimate_echo_fraction(std::uint64_t first, std::uint64_t last) const {
  return engine_->estimate_echo_fraction(first, last);
}

}  // namespace yeanay::echo
