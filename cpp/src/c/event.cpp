#include <memory>

#include "c/handles.hpp"

using yeanay::Event;
using namespace yeanay::c;

namespace {

const char* to_nullable_string(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

}  // namespace

const yeanay_event* yeanay_events_at(yeanay_events events, size_t index) {
  return index < events.count ? to_c(&from_c(events.first) + index) : nullptr;
}

yeanay_status yeanay_event_new(yeanay_event** event) {
  return store_result(event, [] {
    auto owned = std::make_unique<Event>();
    owned->reserve();
    return reinterpret_cast<yeanay_event*>(owned.release());
  });
}

yeanay_status yeanay_event_copy(const yeanay_event* source, yeanay_event* destination) {
  return catch_errors([&] { from_c(REQUIRED(destination)) = from_c(REQUIRED(source)); });
}

void yeanay_event_free(yeanay_event* event) { delete reinterpret_cast<Event*>(event); }

double yeanay_event_start(const yeanay_event* event) { return from_c(event).start; }
double yeanay_event_end(const yeanay_event* event) { return from_c(event).end; }
const char* yeanay_event_label(const yeanay_event* event) { return from_c(event).label.c_str(); }
const char* yeanay_event_leaning(const yeanay_event* event) {
  return from_c(event).leaning.c_str();
}
float yeanay_event_confidence(const yeanay_event* event) { return from_c(event).confidence; }
float yeanay_event_score(const yeanay_event* event) { return from_c(event).score; }
float yeanay_event_probability(const yeanay_event* event, const char* label) {
  return label ? from_c(event).probabilities[label] : 0;
}
const char* yeanay_event_phrase(const yeanay_event* event) {
  return to_nullable_string(from_c(event).phrase);
}
const char* yeanay_event_transcript(const yeanay_event* event) {
  return from_c(event).description.has_transcript ? from_c(event).transcript.c_str() : nullptr;
}
float yeanay_event_tone(const yeanay_event* event) { return from_c(event).tone; }
const char* yeanay_event_speaker(const yeanay_event* event) {
  return to_nullable_string(from_c(event).speaker);
}
int yeanay_event_reward(const yeanay_event* event) { return from_c(event).reward; }
bool yeanay_event_answer(const yeanay_event* event) { return from_c(event).answer; }
bool yeanay_event_is_stop(const yeanay_event* event) { return from_c(event).is_stop; }
float yeanay_event_stop_probability(const yeanay_event* event) {
  return from_c(event).stop_probability;
}
bool yeanay_event_is_final(const yeanay_event* event) { return from_c(event).is_final; }
