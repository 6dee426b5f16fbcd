// Offline processing of complete clips. Unlike a Stream, this code allocates.
#pragma once

#include "listening/utterance_encoder.hpp"

namespace yeanay::listening {

/// Returns an unclassified event with the times and features of all speech in a clip. Without
/// speech, the event spans the clip and its `description.values` is empty.
Event extract_clip_features(const ModelData& data, std::span<const float> samples, int sample_rate);

/// Returns one row per VAD frame: the speech probability, then the columns of
/// Preset::get_output_names(), which are NaN outside utterances.
std::vector<float> compute_frame_outputs(const ModelData& data, std::span<const float> samples,
                                         int sample_rate);

/// A segment with all of its frames, including the context.
struct RecordedSegment {
  std::int64_t first_frame;  // the index of frames[0]
  std::vector<vad::TypedFrame> frames;
  vad::Segment segment;  // is_confirmed is true if a stream would accept it as speech
};

/// Finds segments without classifying them. It buffers their frames, so the acoustic model needs
/// to run only on the segments on which the VAD is uncertain.
class SegmentRecorder : private vad::UtteranceSink {
 public:
  /// `data` must outlive this object.
  SegmentRecorder(const ModelData& data, int sample_rate)
      : data_(data), vad_(*data.vad, sample_rate, *this) {}

  void accept_waveform(std::span<const float> samples) { vad_.accept_waveform(samples); }
  void finish() { vad_.finish(); }

 protected:
  virtual void on_segment(RecordedSegment& recorded) = 0;
  /// Passes the current segment's unprocessed frames to the acoustic model, and returns its
  /// encoder.
  UtteranceEncoder& update_encoder();

 private:
  void begin_utterance(std::int64_t first_frame) override;
  void accept_frame(const vad::Frame& frame, vad::FrameType type) override;
  void end_utterance(const vad::Segment& segment) override;

  const ModelData& data_;
  vad::Vad vad_;
  std::optional<UtteranceEncoder> encoder_;
  RecordedSegment current_{};
  std::size_t encoded_count_ = 0;  // the frames of current_ that encoder_ has received
};

/// Collects the spans of the utterances that a stream would classify, and the lookahead logit
/// and level of each VAD frame.
class SpanFinder : public SegmentRecorder {
 public:
  SpanFinder(const Model& model, int sample_rate)
      : SegmentRecorder(model.data(), sample_rate), model_(model) {}

  std::vector<Span> spans;
  std::vector<float> logits, levels_db;

 private:
  void on_lookahead_logit(float logit, float level_db) override;
  void on_segment(RecordedSegment& recorded) override;

  Model model_;  // keeps the ModelData alive
};

}  // namespace yeanay::listening
