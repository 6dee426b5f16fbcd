#include "listening/preprocessor.hpp"

#include <algorithm>

namespace yeanay::listening {
namespace {

using Chunk = std::span<const float>;

constexpr std::array<float, Preprocessor::kMaxChunkFrames> kSilence{};

/// Converts a number of frames to 16 kHz samples, rounding down.
std::uint64_t to_samples(std::uint64_t frames, int sample_rate) {
  return frames / sample_rate * signal::kSampleRate +
         frames % sample_rate * signal::kSampleRate / sample_rate;
}

}  // namespace

Preprocessor::Preprocessor(int sample_rate, PlaybackQueue& queue, vad::Vad& vad)
    : sample_rate_(sample_rate), queue_(queue), vad_(vad), resampler_(sample_rate) {}

void Preprocessor::allocate_canceller() {
  if (is_allocated_) return;
  const std::lock_guard lock(allocation_mutex_);
  if (!echo_stage_) echo_stage_ = std::make_unique<EchoStage>(sample_rate_);
  is_allocated_ = true;
}

void Preprocessor::start_canceller() {
  if (is_cancelling_) return;
  allocate_canceller();
  flush_resamplers();
  canceller_origin_ = resampled_position_;
  is_cancelling_ = true;
}

// Resamplers in lockstep call their sinks equally often, with equally many samples.
void Preprocessor::accept_waveform(Chunk microphone, Chunk playback) {
  resampler_frames_ += microphone.size();
  has_inline_playback_ = !playback.empty();
  if (!is_cancelling_) {
    return resampler_.push(microphone, [&](Chunk resampled) { cancel_echo(resampled, {}); });
  }
  if (playback.empty()) playback = Chunk(kSilence).first(microphone.size());
  echo_stage_->playback_resampler.push(playback, [&](Chunk resampled_playback) {
    resampler_.push(microphone,
                    [&](Chunk resampled) { cancel_echo(resampled, resampled_playback); });
  });
}

void Preprocessor::flush_resamplers() {
  Chunk playback;
  if (is_cancelling_) echo_stage_->playback_resampler.finish([&](Chunk tail) { playback = tail; });
  resampler_.finish([&](Chunk tail) { cancel_echo(tail, playback); });
  resampler_origin_ = resampled_position_;
  resampler_frames_ = 0;
}

// Zeros pass through the resamplers, which keeps their phase, and are marked for the later stages.
void Preprocessor::accept_loss(std::size_t frames) {
  const std::uint64_t start = resampler_origin_ + to_samples(resampler_frames_, sample_rate_),
                      end =
                          resampler_origin_ + to_samples(resampler_frames_ + frames, sample_rate_);
  for (loss_end_ = std::max(loss_end_, output_position_); loss_end_ < end; ++loss_end_) {
    is_lost_[loss_end_ % is_lost_.size()] = loss_end_ >= start;
  }
  is_playback_lost_ = has_inline_playback_;
  for (std::size_t offset = 0; offset < frames; offset += kMaxChunkFrames) {
    const Chunk zeros = Chunk(kSilence).first(std::min(kMaxChunkFrames, frames - offset));
    accept_waveform(zeros, is_playback_lost_ ? zeros : Chunk());
  }
}

std::pair<bool, std::size_t> Preprocessor::find_run(std::uint64_t position,
                                                    std::size_t max_count) const {
  if (position >= loss_end_) return {false, max_count};
  const auto is_lost = [&](std::size_t offset) {
    return is_lost_[(position + offset) % is_lost_.size()];
  };
  max_count = std::min<std::uint64_t>(max_count, loss_end_ - position);
  std::size_t count = 1;
  while (count < max_count && is_lost(count) == is_lost(0)) ++count;
  return {is_lost(0), count};
}

void Preprocessor::cancel_echo(Chunk microphone, Chunk inline_playback) {
  if (!is_cancelling_) {
    resampled_position_ += microphone.size();
    return conceal_losses(microphone);
  }
  auto& [playback_resampler, scratch, canceller] = *echo_stage_;
  const auto sink = [&](Chunk output) { conceal_losses(output); };
  for (std::size_t offset = 0; offset < microphone.size();) {
    const auto [is_lost, count] =
        find_run(resampled_position_, std::min(microphone.size() - offset, scratch.size()));
    const auto playback = std::span(scratch).first(count);
    std::ranges::copy(inline_playback.subspan(offset, count), playback.begin());
    queue_.read(count, playback.data());
    if (is_lost) {
      canceller.push_gap(count, is_playback_lost_ ? Chunk() : playback, sink);
    } else {
      canceller.push(microphone.subspan(offset, count), playback, sink);
    }
    resampled_position_ += count;
    offset += count;
  }
}

void Preprocessor::conceal_losses(Chunk samples) {
  const auto sink = [&](Chunk output) { vad_.accept_waveform(output); };
  while (!samples.empty()) {
    const auto [is_lost, count] = find_run(output_position_, samples.size());
    if (is_lost) {
      concealer_.accept_loss(count, sink);
    } else {
      concealer_.accept_waveform(samples.first(count), sink);
    }
    output_position_ += count;
    samples = samples.subspan(count);
  }
}

void Preprocessor::finish() {
  flush_resamplers();
  if (is_cancelling_) echo_stage_->canceller.flush([&](Chunk output) { conceal_losses(output); });
  vad_.finish();
  concealer_ = {};
  vad_origin_ = output_position_;
}

void Preprocessor::skip(std::uint64_t frames) {
  if (!is_cancelling_ || frames == 0) return;
  const std::uint64_t previous_count = to_samples(skipped_frames_, sample_rate_);
  const std::uint64_t count = to_samples(skipped_frames_ += frames, sample_rate_) - previous_count;
  queue_.read(count, nullptr);
  echo_stage_->canceller.skip(count);
}

bool Preprocessor::is_echo(std::int64_t start_frame, std::int64_t end_frame) const {
  if (!is_cancelling_) return false;
  const auto to_canceller_clock = [&](std::int64_t frame) {
    const std::uint64_t position = vad_origin_ + frame * vad::Frame::kSamples;
    return std::max(position, canceller_origin_) - canceller_origin_ +
           to_samples(skipped_frames_, sample_rate_);
  };
  const std::uint64_t first = to_canceller_clock(start_frame), last = to_canceller_clock(end_frame);
  return first < last &&
         echo_stage_->canceller.estimate_echo_fraction(first, last) > echo::kMaxEchoFraction;
}

}  // namespace yeanay::listening
