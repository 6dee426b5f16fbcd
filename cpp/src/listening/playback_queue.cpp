#include "listening/playback_queue.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/make_error.hpp"

namespace yeanay::listening {

PlaybackQueue::~PlaybackQueue() {
  while (oldest_) delete std::exchange(oldest_, oldest_->next.load());
}

std::uint64_t PlaybackQueue::Command::resolve_clock(std::uint64_t proposal) {
  std::uint64_t existing = kNoClock;
  return clock.compare_exchange_strong(existing, proposal) ? proposal : existing;
}

std::uint64_t PlaybackQueue::push(std::span<const float> samples, int sample_rate) {
  signal::check_sample_rate(sample_rate);
  const std::lock_guard lock(mutex_);
  if (const double seconds = get_queued_seconds() + double(samples.size()) / sample_rate;
      seconds > kMaxSeconds) {
    throw make_error("the queued playback must be at most ", kMaxSeconds, " seconds long, got ",
                     seconds);
  }
  std::vector<float> resampled;
  const auto collect = [&](std::span<const float> chunk) {
    resampled.insert(resampled.end(), chunk.begin(), chunk.end());
  };
  if (sample_rate != sample_rate_) {
    if (resampler_) resampler_->finish(collect);
    resampler_ = signal::Resampler(sample_rate);
    sample_rate_ = sample_rate;
  }
  resampler_->push(samples, collect);
  return append(std::move(resampled), false);
}

std::uint64_t PlaybackQueue::clear() {
  const std::lock_guard lock(mutex_);
  if (resampler_) resampler_->finish([](std::span<const float>) {});
  clear_position_ = write_position_.load();
  return append({}, true);
}

double PlaybackQueue::get_queued_seconds() const {
  const std::uint64_t start_position = std::max(read_position_.load(), clear_position_.load());
  return double(write_position_ - start_position) / signal::kSampleRate;
}

// The audio thread stores next_clock_ and then looks for commands, and a producer does the reverse.
// So either the audio thread sees the command, or the producer sees the clock of the next call.
std::uint64_t PlaybackQueue::append(std::vector<float> samples, bool is_clear) {
  while (oldest_ != current_) delete std::exchange(oldest_, oldest_->next.load());
  Command* const command = new Command{std::move(samples), is_clear};
  command->end_position = write_position_ += command->samples.size();
  std::exchange(newest_, command)->next = command;
  return command->resolve_clock(next_clock_);
}

void PlaybackQueue::synchronize(std::uint64_t clock, std::uint64_t next_clock) {
  next_clock_ = next_clock;
  while (Command* const command = last_applied_->next) {
    if (command->resolve_clock(clock) > clock) return;
    last_applied_ = command;
    has_started_ |= !command->is_clear;
    if (!command->is_clear) continue;
    read_position_ = command->end_position;
    current_ = command;
  }
}

void PlaybackQueue::read(std::uint64_t count, float* output) {
  for (Command* command = current_;; current_ = command = command->next) {
    const auto unread = std::span(command->samples).last(command->end_position - read_position_);
    const auto chunk = unread.first(std::min<std::uint64_t>(count, unread.size()));
    if (output) output = std::transform(chunk.begin(), chunk.end(), output, output, std::plus());
    read_position_ += chunk.size();
    count -= chunk.size();
    if (count == 0 || command == last_applied_) return;
  }
}

}  // namespace yeanay::listening
