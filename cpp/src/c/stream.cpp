#include <cmath>

#include "base/make_error.hpp"
#include "c/handles.hpp"

using namespace yeanay::c;

namespace {

yeanay::StreamMode to_stream_mode(int mode) {
  if (mode == YEANAY_REAL_TIME) return yeanay::StreamMode::kRealTime;
  if (mode == YEANAY_BLOCKING) return yeanay::StreamMode::kBlocking;
  throw yeanay::make_error("mode must be YEANAY_REAL_TIME or YEANAY_BLOCKING, got ", mode);
}

bool store_outcome(std::optional<int> outcome, int* reward) {
  if (reward) *reward = outcome.value_or(0);
  return outcome.has_value();
}

void store_time(double seconds, double* time) {
  if (time) *time = seconds;
}

std::optional<float> to_threshold(float value) {
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

}  // namespace

yeanay_status yeanay_stream_new(const yeanay_model* model, int rate, int channels,
                                yeanay_stream** stream) {
  return yeanay_stream_new_with_mode(model, rate, channels, YEANAY_REAL_TIME, stream);
}

yeanay_status yeanay_stream_new_with_mode(const yeanay_model* model, int rate, int channels,
                                          yeanay_stream_mode mode, yeanay_stream** stream) {
  return store_result(stream, [&] {
    return new yeanay_stream{
        yeanay::Stream(REQUIRED(model)->value, rate, channels, to_stream_mode(mode))};
  });
}

void yeanay_stream_free(yeanay_stream* stream) { delete stream; }

yeanay_status yeanay_stream_push_float(yeanay_stream* stream, const float* samples, size_t frames,
                                       yeanay_events* ended) {
  return store_result(ended, [&] { return to_c(REQUIRED(stream)->value.push(samples, frames)); });
}

yeanay_status yeanay_stream_push_int16(yeanay_stream* stream, const int16_t* samples, size_t frames,
                                       yeanay_events* ended) {
  return store_result(ended, [&] { return to_c(REQUIRED(stream)->value.push(samples, frames)); });
}

yeanay_status yeanay_stream_push_float_with_playback(yeanay_stream* stream, const float* samples,
                                                     const float* playback, size_t frames,
                                                     yeanay_events* ended) {
  return store_result(
      ended, [&] { return to_c(REQUIRED(stream)->value.push(samples, playback, frames)); });
}

yeanay_status yeanay_stream_push_int16_with_playback(yeanay_stream* stream, const int16_t* samples,
                                                     const int16_t* playback, size_t frames,
                                                     yeanay_events* ended) {
  return store_result(
      ended, [&] { return to_c(REQUIRED(stream)->value.push(samples, playback, frames)); });
}

yeanay_status yeanay_stream_skip(yeanay_stream* stream, uint64_t frames, yeanay_events* ended) {
  return store_result(ended, [&] { return to_c(REQUIRED(stream)->value.skip(frames)); });
}

yeanay_status yeanay_stream_finish(yeanay_stream* stream, yeanay_events* ended) {
  return store_result(ended, [&] { return to_c(REQUIRED(stream)->value.finish()); });
}

yeanay_status yeanay_stream_enable_playback(yeanay_stream* stream) {
  return catch_errors([&] { REQUIRED(stream)->value.enable_playback(); });
}

yeanay_status yeanay_stream_set_playback_channel(yeanay_stream* stream, int channel) {
  return catch_errors([&] { REQUIRED(stream)->value.set_playback_channel(channel); });
}

yeanay_status yeanay_stream_push_playback_float(yeanay_stream* stream, const float* samples,
                                                size_t count, int rate, double* time) {
  return catch_errors(
      [&] { store_time(REQUIRED(stream)->value.push_playback(samples, count, rate), time); });
}

yeanay_status yeanay_stream_push_playback_int16(yeanay_stream* stream, const int16_t* samples,
                                                size_t count, int rate, double* time) {
  return catch_errors(
      [&] { store_time(REQUIRED(stream)->value.push_playback(samples, count, rate), time); });
}

yeanay_status yeanay_stream_clear_playback(yeanay_stream* stream, double* time) {
  return catch_errors([&] { store_time(REQUIRED(stream)->value.clear_playback(), time); });
}

double yeanay_stream_queued_playback_seconds(const yeanay_stream* stream) {
  return stream->value.queued_playback_seconds();
}

double yeanay_stream_time(const yeanay_stream* stream) { return stream->value.time(); }
bool yeanay_stream_speaking(const yeanay_stream* stream) { return stream->value.speaking(); }
uint64_t yeanay_stream_overload_count(const yeanay_stream* stream) {
  return stream->value.overload_count();
}
bool yeanay_stream_muted(const yeanay_stream* stream) { return stream->value.muted(); }
void yeanay_stream_set_muted(yeanay_stream* stream, bool muted) { stream->value.set_muted(muted); }

double yeanay_stream_mute_tail(const yeanay_stream* stream) { return stream->value.mute_tail(); }

yeanay_status yeanay_stream_set_mute_tail(yeanay_stream* stream, double seconds) {
  return catch_errors([&] { REQUIRED(stream)->value.set_mute_tail(seconds); });
}

yeanay_status yeanay_stream_expect(yeanay_stream* stream, double seconds) {
  return catch_errors([&] { REQUIRED(stream)->value.expect(seconds); });
}

bool yeanay_stream_outcome(const yeanay_stream* stream, int* reward) {
  return store_outcome(stream->value.outcome(), reward);
}

yeanay_status yeanay_stream_expect_window(yeanay_stream* stream, double seconds,
                                          uint64_t* window_id) {
  return store_result(window_id, [&] { return REQUIRED(stream)->value.expect(seconds); });
}

bool yeanay_stream_window_outcome(const yeanay_stream* stream, uint64_t window_id, int* reward) {
  return store_outcome(stream->value.outcome(window_id), reward);
}

yeanay_status yeanay_stream_set_threshold(yeanay_stream* stream, float threshold) {
  return catch_errors([&] { REQUIRED(stream)->value.set_threshold(to_threshold(threshold)); });
}

yeanay_status yeanay_stream_set_stop_threshold(yeanay_stream* stream, float threshold) {
  return catch_errors([&] { REQUIRED(stream)->value.set_stop_threshold(to_threshold(threshold)); });
}

float yeanay_stream_stop_threshold(const yeanay_stream* stream) {
  return stream->value.stop_threshold();
}

void yeanay_stream_set_early_stop(yeanay_stream* stream, bool is_enabled) {
  stream->value.set_early_stop(is_enabled);
}

bool yeanay_stream_early_stop(const yeanay_stream* stream) { return stream->value.early_stop(); }

yeanay_status yeanay_stream_use(yeanay_stream* stream, const yeanay_model* model) {
  return catch_errors([&] { REQUIRED(stream)->value.use(REQUIRED(model)->value); });
}

yeanay_status yeanay_stream_teach(yeanay_stream* stream, const yeanay_event* event,
                                  const char* label) {
  return catch_errors(
      [&] { REQUIRED(stream)->value.teach(from_c(REQUIRED(event)), REQUIRED(label)); });
}

yeanay_status yeanay_stream_teach_speaker(yeanay_stream* stream, const yeanay_event* event,
                                          const char* label, const char* speaker) {
  return catch_errors([&] {
    REQUIRED(stream)->value.teach(from_c(REQUIRED(event)), REQUIRED(label), yeanay::Rule::kRidge,
                                  require_speaker_name(speaker));
  });
}

yeanay_status yeanay_stream_model(const yeanay_stream* stream, yeanay_model** model) {
  return store_result(model, [&] { return to_c(REQUIRED(stream)->value.model()); });
}
