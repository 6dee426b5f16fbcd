#include "listening/utterance_encoder.hpp"

namespace yeanay::listening {

UtteranceEncoder::UtteranceEncoder(const ModelData& data, Mode mode) : data_(data) {
  if (mode == Mode::kFull) tone_extractor_ = data.default_profile.tone->make_extractor();
  if (mode == Mode::kFull && data.has_phrases()) {
    const kws::Vocabulary& vocabulary = *data.acoustic->vocabulary;
    stop_detector_ = std::make_unique<kws::StopDetector>(
        kws::StopGrammar(data.acoustic->language, data.get_phrases(), vocabulary.phone_set),
        vocabulary.config);
  }
  if (data.acoustic)
    acoustic_model_.emplace(data.acoustic->vocabulary->weights, stop_detector_.get());
  if (mode == Mode::kFull && data.get_transcriber()) samples_.reserve(vad::kMaxUtteranceSamples);
}

void UtteranceEncoder::reset() {
  if (tone_extractor_) tone_extractor_->reset();
  if (acoustic_model_) acoustic_model_->reset();
  if (stop_detector_) stop_detector_->reset();
  samples_.clear();
}

void UtteranceEncoder::accept_frame(const vad::Frame& frame, vad::FrameType type) {
  if (tone_extractor_) tone_extractor_->accept_frame(frame, type);
  if (acoustic_model_) acoustic_model_->accept_frame(frame, type);
  if (tone_extractor_ && data_.get_transcriber())
    samples_.insert(samples_.end(), frame.samples.begin(), frame.samples.end());
}

void UtteranceEncoder::preview_frame(const vad::Frame& frame, bool is_urgent) {
  if (!acoustic_model_) return;
  acoustic_model_->preview_frame(frame);
  if (is_urgent && stop_detector_ && stop_detector_->has_partial_match()) {
    acoustic_model_->run_batch();
  }
}

std::optional<kws::StopMatch> UtteranceEncoder::pop_stop() {
  return stop_detector_ ? stop_detector_->pop_best_match() : std::nullopt;
}

bool UtteranceEncoder::is_candidate(const vad::Segment& segment) const {
  return segment.max_speech_logit > data_.vad->endpointer.min_candidate_logit;
}

bool UtteranceEncoder::verify_speech(const vad::Segment& segment) {
  if (!acoustic_model_) return segment.is_confirmed;
  acoustic_model_->finish();
  speech_logit_ = acoustic_model_->compute_speech_logit(segment) -
                  data_.acoustic->vocabulary->weights.accept_threshold;
  return is_candidate(segment) && speech_logit_ > 0;
}

void UtteranceEncoder::extract_features(Event& event) {
  Description& description = event.description;
  event.transcript.clear();
  description.has_transcript = false;
  description.token_log_probability = description.no_speech_probability = 0;
  description.hypotheses.clear();
  description.hypothesis_log_probabilities.clear();
  description.speech_logit = speech_logit_;
  tone_extractor_->extract_embedding(description.values);
  description.source = data_.default_profile.tone->source();
  description.phones.clear();
  description.voice.clear();
  description.words_source = data_.acoustic ? data_.acoustic->vocabulary->weights.checksum : 0;
  if (acoustic_model_) acoustic_model_->extract_features(description.phones, description.voice);
  event.stop_probability = pop_stop().value_or(kws::StopMatch{}).probability;
}

}  // namespace yeanay::listening
