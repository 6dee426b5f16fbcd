#include "listening/transcription.hpp"

#include <algorithm>

#include "listening/stops.hpp"
#include "listening/text_scores.hpp"
#include "text/utf8.hpp"
#include "whisper/network.hpp"

namespace yeanay::listening {

void transcribe_utterance(const ModelData& data, std::span<const float> samples, Event& event) {
  // Longer speech has enough context for the greedy transcript, and its alternatives are slow.
  constexpr std::size_t kMaxSamplesForAlternatives = 4 * signal::kSampleRate;
  const bool is_short = samples.size() <= kMaxSamplesForAlternatives;
  const whisper::Hypothesis hypothesis = data.acoustic->transcriber->recognize(
      samples.data(), samples.size(),
      {data.acoustic->language, build_transcriber_context(data),
       is_short ? int(kMaxHypotheses) - 1 : 0});
  event.transcript.assign(text::clean(hypothesis.text, kMaxTranscriptBytes));

  Description& description = event.description;
  description.has_transcript = true;
  description.token_log_probability = hypothesis.get_mean_log_probability();
  description.no_speech_probability = hypothesis.no_speech_probability;
  description.hypotheses.assign(event.transcript);
  description.hypothesis_log_probabilities.assign({hypothesis.log_probability});
  for (const whisper::Transcript& alternative : hypothesis.alternatives) {
    if (description.hypotheses.size() + alternative.text.size() >= kMaxTranscriptBytes) break;
    description.hypotheses.append("\n").append(alternative.text);
    description.hypothesis_log_probabilities.push_back(alternative.log_probability);
  }
  // Whisper also doubts that a hummed "mm-hm" is speech, so the decision judges any feedback text.
  if (hypothesis.is_hallucination() &&
      std::ranges::max(score_text(data, event.transcript, false).probabilities) < 0.5f) {
    event.transcript.clear();
  }
  event.stop_probability =
      std::max(event.stop_probability, score_stop_text(data, event.transcript));
}

TranscriptionWorker::TranscriptionWorker() {
  for (Job& job : jobs_) {
    job.event.reserve();
    job.samples.reserve(vad::kMaxUtteranceSamples);
  }
  thread_ = std::thread(&TranscriptionWorker::run, this);
}

TranscriptionWorker::~TranscriptionWorker() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  stop_signal_.notify_one();
  thread_.join();
}

std::optional<std::uint64_t> TranscriptionWorker::try_submit(const Model& model, const Event& event,
                                                             std::span<const float> samples,
                                                             const decision::Context& context,
                                                             std::optional<float> threshold) {
  const std::uint64_t number = submitted_count_;
  if (number - std::min(released_count_, completed_count_.load()) == kCapacity) return std::nullopt;
  Job& job = jobs_[number % kCapacity];
  job.model = model;
  job.event = event;
  job.samples.assign(samples.begin(), samples.end());
  job.context = context;
  job.threshold = threshold;
  ++submitted_count_;
  return number;
}

// The worker polls, because waking it would be a system call on the audio thread.
void TranscriptionWorker::run() {
  constexpr std::chrono::milliseconds kPollInterval(4);
  const kernels::FlushDenormals flush;
  for (;;) {
    const bool is_idle = completed_count_ == submitted_count_;
    if (std::unique_lock lock(mutex_);
        stop_signal_.wait_for(lock, is_idle * kPollInterval, [&] { return is_stopping_; })) {
      return;
    }
    if (is_idle) continue;
    Job& job = jobs_[completed_count_ % kCapacity];
    try {
      Event event = job.event;
      transcribe_utterance(job.model->data(), job.samples, event);
      Classifier(job.model->data()).classify(job.context, job.threshold, event);
      job.event = event;
    } catch (const std::bad_alloc&) {
      // The event keeps its classification without a transcript, as under overload.
    }
    job.model.reset();
    ++completed_count_;
  }
}

}  // namespace yeanay::listening
