#pragma once

#include <bitset>

#include "echo/echo_canceller.hpp"
#include "listening/loss_concealer.hpp"
#include "listening/playback_queue.hpp"
#include "vad/vad.hpp"

namespace yeanay::listening {

/// Prepares a stream's mono audio for its VAD: resamples it to 16 kHz, cancels the echo once there
/// is playback, and conceals short losses. Output sample n is at input time n / 16000, whatever the
/// latency of those stages. It belongs to the audio thread, apart from allocate_canceller().
class Preprocessor {
 public:
  /// The limits of accept_waveform() and accept_loss().
  static constexpr std::size_t kMaxChunkFrames = 4096;
  static constexpr double kMaxLossSeconds = 0.2;

  /// `queue` and `vad`, whose sample rate must be 16 kHz, must outlive this object.
  Preprocessor(int sample_rate, PlaybackQueue& queue, vad::Vad& vad);

  /// Any thread may call this. Only its first call locks and allocates.
  void allocate_canceller();
  /// Cancels the echo from now on. It calls allocate_canceller().
  void start_canceller();

  /// `playback` has as many samples as `microphone`, or none for silence.
  void accept_waveform(std::span<const float> microphone, std::span<const float> playback);
  void accept_loss(std::size_t frames);
  /// Passes all outstanding output to the VAD, and finishes it.
  void finish();
  /// Advances the playback by `frames` without output. No audio may have come since finish().
  void skip(std::uint64_t frames);

  /// True if the VAD frames [start_frame, end_frame) are mostly residual echo.
  bool is_echo(std::int64_t start_frame, std::int64_t end_frame) const;

 private:
  struct EchoStage {
    explicit EchoStage(int sample_rate) : playback_resampler(sample_rate) {}

    signal::Resampler playback_resampler;  // runs in lockstep with the microphone's
    std::array<float, 512> playback;       // scratch space
    echo::EchoCanceller canceller;
  };

  void flush_resamplers();
  void cancel_echo(std::span<const float> microphone, std::span<const float> playback);
  void conceal_losses(std::span<const float> samples);
  /// Returns whether the sample at `position` is lost, and the length, up to `max_count`, of the
  /// run of samples from there of which the same holds.
  std::pair<bool, std::size_t> find_run(std::uint64_t position, std::size_t max_count) const;

  const int sample_rate_;
  PlaybackQueue& queue_;
  vad::Vad& vad_;
  signal::Resampler resampler_;
  LossConcealer concealer_;

  std::mutex allocation_mutex_;
  std::unique_ptr<EchoStage> echo_stage_;
  std::atomic<bool> is_allocated_{false};
  bool is_cancelling_ = false;
  // Playback that came with the latest chunk, and not from the queue, is lost along with it.
  bool has_inline_playback_ = false, is_playback_lost_ = false;

  // A position counts 16 kHz samples, without those of skip().
  std::uint64_t resampled_position_ = 0, output_position_ = 0;
  std::uint64_t resampler_origin_ = 0, vad_origin_ = 0, canceller_origin_ = 0;
  std::uint64_t resampler_frames_ = 0;  // input frames since resampler_origin_
  std::uint64_t skipped_frames_ = 0;    // in total, since canceller_origin_
  // A ring buffer over the positions before loss_end_. It spans a loss and the stages' latency.
  std::bitset<4096> is_lost_;
  std::uint64_t loss_end_ = 0;
};

}  // namespace yeanay::listening
