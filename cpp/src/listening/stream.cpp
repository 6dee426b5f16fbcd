#include "yeanay/stream.hpp"

#include "base/make_error.hpp"
#include "listening/stream_engine.hpp"
#include "listening/validation.hpp"
#include "signal/samples.hpp"

namespace yeanay {
namespace {

using namespace listening;

constexpr double kMaxMuteTail = 60;

}  // namespace

Stream::Stream(const Model& model, int rate, int channels, StreamMode mode)
    : engine_(std::make_unique<Engine>(model, rate, channels, mode)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

Events Stream::push(const float* samples, std::size_t frames) {
  return push(samples, nullptr, frames);
}
Events Stream::push(const std::int16_t* samples, std::size_t frames) {
  return push(samples, nullptr, frames);
}
Events Stream::push(const float* samples, const float* playback, std::size_t frames) {
  return engine_->push(samples, playback, frames);
}
Events Stream::push(const std::int16_t* samples, const std::int16_t* playback, std::size_t frames) {
  return engine_->push(samples, playback, frames);
}
Events Stream::skip(std::uint64_t frames) { return engine_->skip(frames); }
Events Stream::finish() { return engine_->finish(); }

void Stream::enable_playback() { engine_->enable_playback(); }

void Stream::set_playback_channel(int channel) {
  if (channel != 0 && channels() == 1) {
    throw make_error("playback_channel requires a stream of at least 2 channels, got 1");
  }
  if (channel < 0 || channel > channels()) {
    throw make_error("playback_channel must be from 1 to ", channels(), ", or 0 for none, got ",
                     channel);
  }
  if (channel != 0) enable_playback();
  engine_->playback_channel = channel;
}

int Stream::playback_channel() const { return engine_->playback_channel; }

double Stream::push_playback(const float* samples, std::size_t count, int rate) {
  validate_sample_pointer(samples, count);
  if (!signal::are_samples_valid({samples, count})) throw Error(signal::kInvalidSamplesMessage);
  const kernels::FlushDenormals flush;
  enable_playback();
  return engine_->to_seconds(engine_->playback_queue.push({samples, count}, rate));
}

double Stream::push_playback(const std::int16_t* samples, std::size_t count, int rate) {
  validate_sample_pointer(samples, count);
  std::vector<float> scaled(count);
  signal::downmix(std::span(samples, count), 1, scaled.data());
  return push_playback(scaled.data(), count, rate);
}

double Stream::clear_playback() { return engine_->to_seconds(engine_->playback_queue.clear()); }

double Stream::queued_playback_seconds() const {
  return engine_->playback_queue.get_queued_seconds();
}

int Stream::rate() const { return engine_->rate; }
int Stream::channels() const { return engine_->channels; }
double Stream::time() const { return engine_->to_seconds(engine_->clock); }
bool Stream::speaking() const { return engine_->speaking && !engine_->muted; }
bool Stream::muted() const { return engine_->muted; }

void Stream::set_muted(bool muted) {
  engine_->muted = muted;
  if (muted) engine_->was_muted = true;  // takes effect even if unmuted before the next push
}

void Stream::set_mute_tail(double seconds) {
  if (!(seconds >= 0 && seconds <= kMaxMuteTail)) {
    throw make_error("mute_tail must be from 0 to ", kMaxMuteTail, " seconds, got ", seconds);
  }
  engine_->mute_tail = seconds;
}

double Stream::mute_tail() const { return engine_->mute_tail; }

std::uint64_t Stream::expect(double seconds) {
  if (!(seconds >= 0 && seconds <= ResponseWindows::kMaxSeconds)) {
    throw make_error("the response window must be from 0 to ", ResponseWindows::kMaxSeconds,
                     " seconds, got ", seconds);
  }
  return engine_->response_windows.open(time(), seconds);
}

std::optional<int> Stream::outcome() const {
  return outcome(engine_->response_windows.get_latest_id());
}

std::optional<int> Stream::outcome(std::uint64_t window_id) const {
  return engine_->response_windows.get_outcome(window_id);
}

std::uint64_t Stream::overload_count() const { return engine_->get_overload_count(); }

void Stream::set_threshold(std::optional<float> threshold) {
  validate_threshold(threshold);
  engine_->threshold = threshold.value_or(std::nanf(""));
}

float Stream::threshold() const {
  const float threshold_override = engine_->threshold;
  return std::isnan(threshold_override) ? model().threshold() : threshold_override;
}

void Stream::set_stop_threshold(std::optional<float> threshold) {
  validate_threshold(threshold, "stop_threshold");
  engine_->stop_threshold = threshold.value_or(kDefaultStopThreshold);
}

float Stream::stop_threshold() const { return engine_->stop_threshold; }
void Stream::set_early_stop(bool is_enabled) { engine_->early_stop = is_enabled; }
bool Stream::early_stop() const { return engine_->early_stop; }

void Stream::use(const Model& model) {
  const std::lock_guard lock(engine_->control_mutex);
  engine_->switch_model(model);
}

void Stream::teach(const Event& event, std::string_view label, Rule rule,
                   std::string_view speaker) {
  const std::lock_guard lock(engine_->control_mutex);
  engine_->switch_model(engine_->latest_model.teach(event, label, rule, speaker));
}

Model Stream::model() const {
  const std::lock_guard lock(engine_->control_mutex);
  return engine_->latest_model;
}

}  // namespace yeanay
