#include "listening/clips.hpp"

#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"
#include "listening/transcription.hpp"
#include "signal/samples.hpp"

namespace yeanay::listening {
namespace {

using namespace vad;

/// Runs the VAD on a clip, and stores its speech probabilities and segments.
struct SegmentedClip : SegmentRecorder {
  SegmentedClip(const ModelData& data, std::span<const float> samples, int sample_rate)
      : SegmentRecorder(data, sample_rate) {
    if (samples.size() > std::size_t(Model::kMaxClipSeconds) * sample_rate) {
      throw make_error("a clip must be at most ", Model::kMaxClipSeconds / 60,
                       " minutes long, got ", double(samples.size()) / sample_rate,
                       " seconds; use listen() for longer recordings");
    }
    if (!signal::are_samples_valid(samples)) throw Error(signal::kInvalidSamplesMessage);
    accept_waveform(samples);
    finish();
  }

  void on_speech_probability(float probability) override {
    speech_probabilities.push_back(probability);
  }
  void on_segment(RecordedSegment& recorded) override { segments.push_back(std::move(recorded)); }

  std::vector<float> speech_probabilities;
  std::vector<RecordedSegment> segments;
};

}  // namespace

Event extract_clip_features(const ModelData& data, std::span<const float> samples,
                            int sample_rate) {
  const SegmentedClip clip(data, samples, sample_rate);
  // The caller expects speech in a clip, so fall back to the best candidate if none is confirmed.
  float min_logit = data.vad->endpointer.min_candidate_logit;
  for (const auto& [first_frame, frames, segment] : clip.segments) {
    min_logit = std::max(min_logit, segment.is_confirmed ? HUGE_VALF : segment.max_speech_logit);
  }

  const kernels::FlushDenormals flush;
  const double duration = double(samples.size()) / sample_rate;
  Event event;
  event.end = duration;
  std::optional<UtteranceEncoder> encoder;
  for (const auto& [first_frame, frames, segment] : clip.segments) {
    if (!segment.is_confirmed && segment.max_speech_logit < min_logit) continue;
    if (!encoder) {
      encoder.emplace(data).reset();
      event.start = Frame::to_seconds(segment.start_frame);
    }
    event.end = std::min(Frame::to_seconds(segment.end_frame), duration);
    for (const auto& [frame, type] : frames) encoder->accept_frame(frame, type);
  }
  event.description.source = data.default_profile.tone->source();
  if (!encoder) return event;
  encoder->extract_features(event);
  if (data.get_transcriber()) transcribe_utterance(data, encoder->samples(), event);
  return event;
}

std::vector<float> compute_frame_outputs(const ModelData& data, std::span<const float> samples,
                                         int sample_rate) {
  const SegmentedClip clip(data, samples, sample_rate);
  const Profile& profile = data.default_profile;
  const std::size_t output_count = profile.tone->get_output_names(profile.labels).size(),
                    width = output_count + 1;
  std::vector<float> rows(clip.speech_probabilities.size() * width, std::nanf(""));
  for (std::size_t frame = 0; frame < clip.speech_probabilities.size(); ++frame) {
    rows[frame * width] = clip.speech_probabilities[frame];
  }
  const auto extractor = profile.tone->make_extractor();
  for (const auto& [first_frame, frames, segment] : clip.segments) {
    if (!segment.is_confirmed) continue;
    const std::vector<float> values = extractor->compute_frame_outputs(frames);
    for (std::size_t frame = 0; frame < frames.size(); ++frame) {
      if (frames[frame].type == FrameType::kContext) continue;
      std::copy_n(&values[frame * output_count], output_count,
                  &rows[(first_frame + frame) * width + 1]);
    }
  }
  return rows;
}

void SegmentRecorder::begin_utterance(std::int64_t first_frame) {
  current_.first_frame = first_frame;
  encoded_count_ = 0;
  current_.frames.clear();
  current_.frames.reserve(128);
}

void SegmentRecorder::accept_frame(const Frame& frame, FrameType type) {
  current_.frames.push_back({frame, type});
}

UtteranceEncoder& SegmentRecorder::update_encoder() {
  if (!encoder_) encoder_.emplace(data_, UtteranceEncoder::Mode::kAcousticOnly);
  if (encoded_count_ == 0) encoder_->reset();
  for (; encoded_count_ < current_.frames.size(); ++encoded_count_) {
    encoder_->accept_frame(current_.frames[encoded_count_].frame,
                           current_.frames[encoded_count_].type);
  }
  return *encoder_;
}

void SegmentRecorder::end_utterance(const Segment& segment) {
  current_.segment = segment;
  current_.segment.is_confirmed =
      segment.max_speech_logit > data_.vad->endpointer.min_candidate_logit && data_.acoustic
          ? data_.acoustic->vocabulary->weights.is_certain_speech(segment) ||
                update_encoder().verify_speech(segment)
          : segment.is_confirmed;
  on_segment(current_);
}

void SpanFinder::on_lookahead_logit(float logit, float level_db) {
  logits.push_back(logit);
  levels_db.push_back(level_db);
}

void SpanFinder::on_segment(RecordedSegment& recorded) {
  const Segment& segment = recorded.segment;
  if (segment.is_confirmed) {
    spans.push_back({Frame::to_seconds(segment.start_frame), Frame::to_seconds(segment.end_frame)});
  }
}

}  // namespace yeanay::listening
