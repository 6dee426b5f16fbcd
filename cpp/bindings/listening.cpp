#include <pybind11/stl/filesystem.h>

#include "arrays.hpp"
#include "listening/classifier.hpp"
#include "listening/clips.hpp"
#include "listening/names.hpp"
#include "listening/single_caller_guard.hpp"
#include "listening/validation.hpp"
#include "yeanay/yeanay.hpp"

namespace yeanay::bindings {
namespace {

using DescriptionTuple =
    std::tuple<FloatArray, std::uint64_t, FloatArray, FloatArray, std::uint64_t, float, float,
               float, std::string, std::vector<float>>;
using OptionalTranscript = std::optional<std::string>;
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

Description to_description(const DescriptionTuple& fields) {
  const auto copy_values = [](const FloatArray& array) {
    return std::vector(array.data(), array.data() + array.size());
  };
  const auto& [values, source, phones, voice, words_source, speech_logit, token_log_probability,
               no_speech_probability, hypotheses, hypothesis_log_probabilities] = fields;
  return {copy_values(values),
          source,
          copy_values(phones),
          copy_values(voice),
          words_source,
          speech_logit,
          false,
          token_log_probability,
          no_speech_probability,
          hypotheses,
          hypothesis_log_probabilities};
}

Event to_event(const DescriptionTuple& description, const OptionalTranscript& transcript) {
  Event event;
  event.description = to_description(description);
  event.description.has_transcript = transcript.has_value();
  event.transcript = transcript.value_or("");
  return event;
}

/// Returns the decision's regressors for the recipe, or None if its weights have no say.
py::object compute_decision_features(const Model& model, const DescriptionTuple& description,
                                     const OptionalTranscript& transcript, bool is_response,
                                     bool is_continuation) {
  const decision::Context context{.is_response = is_response, .is_continuation = is_continuation};
  const Event event = to_event(description, transcript);
  model.classify(event);  // validates the description
  const decision::Scores scores =
      listening::Classifier(model.data()).collect_evidence(event, context).scores;
  if (scores.is_other_word || scores.text.has_value() != transcript.has_value()) return py::none();
  std::vector<decision::WordFeatures> word_features;
  std::vector<bool> is_candidate;
  for (std::size_t label = 0; label < scores.label_count; ++label) {
    const auto features = decision::compute_word_features(scores, context, label);
    word_features.push_back(features.value_or(decision::WordFeatures{}));
    is_candidate.push_back(features.has_value());
  }
  return py::make_tuple(word_features, is_candidate,
                        decision::compute_tone_features(scores, context),
                        FloatArray(scores.label_count, scores.tone.data()));
}

py::tuple to_tuple(const Event& event) {
  py::dict probabilities;
  for (const auto& [label, value] : event.probabilities) probabilities[label] = value;
  const auto copy_values = [](const std::vector<float>& values) {
    return FloatArray(values.size(), values.data());
  };
  const auto& [values, source, phones, voice, words_source, speech_logit, has_transcript,
               token_log_probability, no_speech_probability, hypotheses,
               hypothesis_log_probabilities] = event.description;
  return py::make_tuple(
      event.start, event.end, event.label, event.score, probabilities, event.leaning,
      event.confidence,
      DescriptionTuple(copy_values(values), source, copy_values(phones), copy_values(voice),
                       words_source, speech_logit, token_log_probability, no_speech_probability,
                       hypotheses, hypothesis_log_probabilities),
      event.phrase, event.tone, event.speaker, event.reward, event.answer,
      has_transcript ? OptionalTranscript(event.transcript) : std::nullopt, event.is_stop,
      event.stop_probability, event.is_final);
}

/// The events are converted after the audio call returns, so an outer guard covers both steps.
struct GuardedStream : Stream {
  using Stream::Stream;

  template <class Call>
  py::list collect_events(Call&& call) {
    const listening::SingleCallerGuard guard(busy);
    py::list events;
    for (const Event& event : without_gil(call)) events.append(to_tuple(event));
    return events;
  }

  std::atomic<bool> busy{false};
};

void bind_model(py::module_& module) {
  py::class_<Model>(module, "Model")
      .def_static("load", &Model::load, ReleaseGil())
      .def_static("from_bytes", &Model::from_bytes)
      .def("save", &Model::save, ReleaseGil())
      .def("to_bytes", [](const Model& self) { return py::bytes(self.to_bytes()); })
      .def_property_readonly("preset", &Model::preset)
      .def_property_readonly("labels", &Model::labels)
      .def_property_readonly("threshold", &Model::threshold)
      .def_property_readonly("lessons", &Model::lessons)
      .def_property_readonly("overheard_threshold", &Model::overheard_threshold)
      .def_property_readonly("phrases", &Model::phrases)
      .def_property_readonly("speakers", &Model::speakers)
      .def_property_readonly("trained_on", [](const Model& self) { return self.data().trained_on; })
      .def_property_readonly("hears_words",
                             [](const Model& self) { return self.data().acoustic.has_value(); })
      .def("with_phrases", &Model::with_phrases)
      .def("with_language", &Model::with_language)
      .def_property_readonly("language", &Model::language)
      .def("with_transcriber", &Model::with_transcriber)
      .def_property_readonly("transcriber",
                             [](const Model& self) {
                               return self.transcriber() ? std::optional(*self.transcriber())
                                                         : std::nullopt;
                             })
      .def("classify_text",
           [](const Model& self, std::string_view text, std::optional<float> threshold) {
             return to_tuple(self.classify_text(text, threshold));
           })
      .def("compute_decision_features", &compute_decision_features)
      .def("forget", &Model::forget)
      .def("classify",
           [](const Model& self, const FloatArray& samples, int rate,
              std::optional<float> threshold) {
             return to_tuple(without_gil(
                 [&] { return self.classify(samples.data(), samples.size(), rate, threshold); }));
           })
      .def("reclassify",
           [](const Model& self, double start, double end, const DescriptionTuple& description,
              const OptionalTranscript& transcript, float stop_probability,
              std::optional<float> threshold) {
             Event event = to_event(description, transcript);
             event.start = start;
             event.end = end;
             event.stop_probability = stop_probability;
             return to_tuple(self.classify(event, threshold));
           })
      .def("teach",
           [](const Model& self,
              const std::vector<std::tuple<DescriptionTuple, std::string, std::string>>& fields,
              Rule rule, const std::string& speaker) {
             std::vector<Lesson> lessons;
             for (const auto& [values, label, identified_speaker] : fields) {
               lessons.push_back({to_description(values), label, identified_speaker});
             }
             return without_gil([&] { return self.teach(lessons, rule, speaker); });
           })
      .def_property_readonly("conflicts", &Model::conflicts)
      .def_property_readonly("lessons_by_speaker",
                             [](const Model& self) {
                               std::map<std::string, std::uint64_t> counts;
                               for (const auto& profile : self.data().enrolled_profiles) {
                                 counts[profile.name] = profile.example_count;
                               }
                               return counts;
                             })
      .def("outputs", [](const Model& self, const FloatArray& samples, int rate) {
        const listening::Profile& profile = self.data().default_profile;
        const auto names = profile.tone->get_output_names(profile.labels);
        auto rows = listening::compute_frame_outputs(self.data(), as_span(samples), rate);
        return py::make_tuple(names, to_rows(std::move(rows), names.size() + 1));
      });
}

}  // namespace

void bind_listening(py::module_& module) {
  py::enum_<Rule>(module, "Rule").value("ridge", Rule::kRidge).value("momentum", Rule::kMomentum);
  bind_model(module);
  module.def("step_seconds", py::vectorize(&vad::Frame::to_seconds));
  module.def("resolve_name", [](std::string_view name, const std::vector<std::string>& existing) {
    return listening::resolve_name(name, existing);
  });
  module.def("reject_near_miss",
             [](const std::string& label, const std::vector<std::string>& existing) {
               listening::reject_near_miss(label, existing);
             });
  module.def("check_label", &listening::validate_label);
  module.def("check_name", &listening::validate_speaker_name);
  module.attr("MAX_SPEAKERS") = kMaxSpeakers;
  module.attr("MAX_CLIP_SECONDS") = Model::kMaxClipSeconds;

  py::class_<GuardedStream>(module, "Stream")
      .def(py::init([](const Model& model, int rate, bool is_real_time) {
        return std::make_unique<GuardedStream>(
            model, rate, 1, is_real_time ? StreamMode::kRealTime : StreamMode::kBlocking);
      }))
      .def("push",
           [](GuardedStream& self, const py::object& chunk, const py::object& playback_chunk) {
             const FloatArray samples = to_float_array(chunk);
             std::optional<FloatArray> playback;
             if (!playback_chunk.is_none()) playback = to_float_array(playback_chunk);
             if (playback && playback->size() != samples.size()) {
               throw make_error("playback must have ", samples.size(), " samples, got ",
                                playback->size());
             }
             return self.collect_events([&] {
               return self.push(samples.data(), playback ? playback->data() : nullptr,
                                samples.size());
             });
           })
      .def("push_playback",
           [](GuardedStream& self, const FloatArray& samples, int rate) {
             return without_gil(
                 [&] { return self.push_playback(samples.data(), samples.size(), rate); });
           })
      .def("clear_playback", &Stream::clear_playback, ReleaseGil())
      .def_property_readonly("queued_playback_seconds", &Stream::queued_playback_seconds)
      .def("skip",
           [](GuardedStream& self, std::uint64_t frames) {
             return self.collect_events([&] { return self.skip(frames); });
           })
      .def("finish",
           [](GuardedStream& self) { return self.collect_events([&] { return self.finish(); }); })
      .def_property_readonly("rate", &Stream::rate)
      .def_property_readonly("time", &Stream::time)
      .def_property_readonly("speaking", &Stream::speaking)
      .def_property("muted", &Stream::muted, &Stream::set_muted)
      .def_property("threshold", &Stream::threshold, &Stream::set_threshold)
      .def_property("stop_threshold", &Stream::stop_threshold, &Stream::set_stop_threshold)
      .def_property("early_stop", &Stream::early_stop, &Stream::set_early_stop)
      .def_property("mute_tail", &Stream::mute_tail, &Stream::set_mute_tail)
      .def("expect", &Stream::expect)
      .def_property_readonly("outcome", py::overload_cast<>(&Stream::outcome, py::const_))
      .def("get_outcome", py::overload_cast<std::uint64_t>(&Stream::outcome, py::const_))
      .def_property_readonly("overload_count", &Stream::overload_count)
      .def("use", &Stream::use, ReleaseGil())
      .def("model", &Stream::model, ReleaseGil())
      .def("teach",
           [](GuardedStream& self, const DescriptionTuple& description, const std::string& label,
              const std::string& identified_speaker, Rule rule, const std::string& speaker) {
             Event event;
             event.description = to_description(description);
             event.speaker = identified_speaker;
             return without_gil([&] {
               self.teach(event, label, rule, speaker);
               return self.model().conflicts();
             });
           });

  using listening::SpanFinder;
  py::class_<SpanFinder>(module, "SpanFinder")
      .def(py::init<const Model&, int>())
      .def("push",
           [](SpanFinder& self, const FloatArray& samples) {
             without_gil([&] { self.accept_waveform(as_span(samples)); });
           })
      .def("finish", [](SpanFinder& self) {
        std::vector<std::pair<double, double>> spans;
        self.finish();
        for (const Span& span : self.spans) spans.emplace_back(span.start, span.end);
        return py::make_tuple(spans, to_array(self.logits), to_array(self.levels_db));
      });
}

}  // namespace yeanay::bindings
