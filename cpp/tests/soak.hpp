// A soak test: pushes the same speech through one stream repeatedly, and teaches a lesson after
// each round.
#pragma once

#include <cmath>

#include "fixtures.hpp"
#include "kws/keyword_templates.hpp"
#include "probe.hpp"

namespace yeanay::testing {

struct SoakResult {
  std::uint64_t samples = 0, events = 0, lessons = 0;
  std::uint64_t fault_count = 0;     // events that were missing, extra or not finite
  double max_time_error = 0;         // seconds, relative to the reference round
  std::int64_t max_heap_growth = 0;  // bytes, since the reference round
};

/// The clock starts at sample `origin`. If `speaker` is given, the lessons enroll that speaker, and
/// each round opens a response window. Any `playback` is queued at the start of each round, and
/// `samples` should contain its echo. Throws an Error if a weight becomes non-finite.
inline SoakResult run_soak_test(const Model& model, const Samples& samples, std::uint64_t rounds,
                                std::uint64_t origin, std::string_view speaker = {},
                                const Samples& playback = {}) {
  constexpr std::uint64_t kReferenceRound = 2;  // the VAD's level trackers have converged by then
  Stream stream(model, kRate);
  stream.skip(origin);
  SoakResult result;
  std::vector<Event> reference;
  Event lesson_event;
  lesson_event.reserve();
  std::int64_t reference_heap_bytes = 0;
  std::uint64_t extra_lesson_count = 0;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const double round_start = double(origin + result.samples) / kRate;
    std::size_t index = 0;
    if (!speaker.empty()) stream.expect(3);
    if (!playback.empty()) stream.push_playback(playback.data(), playback.size(), kRate);
    const auto check_event = [&](const Event& event) {
      if (round == kReferenceRound) {
        reference.push_back(event);
        reference.back().start -= round_start;
        reference.back().end -= round_start;
      } else if (index < reference.size()) {
        result.max_time_error = std::max(
            {result.max_time_error, std::abs(event.start - round_start - reference[index].start),
             std::abs(event.end - round_start - reference[index].end)});
      }
      if (index == 0 || (index < reference.size() && index == round % reference.size())) {
        lesson_event = event;
      }
      result.fault_count += !std::isfinite(event.score);
      ++index;
    };
    push_chunks(stream, samples, kRate / 100, check_event);
    // The pushes are faster than real time, so they end before the transcriber's thread does.
    if (model.transcriber()) std::ranges::for_each(stream.finish(), check_event);
    result.samples += samples.size();
    result.events += index;
    result.fault_count += round > kReferenceRound && index != reference.size();
    result.max_time_error = std::max(
        result.max_time_error, std::abs(stream.time() - double(origin + result.samples) / kRate));

    // Some lessons have conflicting labels, as real ones do.
    const std::string& label = round % 7 == 0 ? model.labels()[0] : lesson_event.leaning;
    stream.teach(lesson_event, label, round % 5 == 4 ? Rule::kMomentum : Rule::kRidge, speaker);
    if (round == 0) {  // fill the keyword templates to their limit, so that the heap stops growing
      const std::vector<Lesson> lessons(kws::KeywordTemplates::kMaxTemplates,
                                        {lesson_event.description, label});
      if (!model.phrases().empty()) {
        stream.use(stream.model().teach(lessons, Rule::kRidge, speaker));
      }
      extra_lesson_count = stream.model().lessons() - 1;
    }
    if (round == kReferenceRound) reference_heap_bytes = get_heap_bytes();
    if (round > kReferenceRound)
      result.max_heap_growth =
          std::max(result.max_heap_growth, get_heap_bytes() - reference_heap_bytes);
  }
  result.lessons = Model::from_bytes(stream.model().to_bytes()).lessons() - extra_lesson_count;
  return result;
}

}  // namespace yeanay::testing
