// The types behind the C interface's opaque handles, and conversions that its files share.
#pragma once

#include "c/errors.hpp"
#include "listening/validation.hpp"
#include "yeanay/yeanay.hpp"

struct yeanay_model {
  yeanay::Model value;
};
struct yeanay_transcriber {
  yeanay::Transcriber value;
  std::vector<std::string> languages = value.languages();
};
struct yeanay_stream {
  yeanay::Stream value;
};

namespace yeanay::c {

// A stream exposes its internal events, so an event handle is the address of the Event.
inline const Event& from_c(const yeanay_event* event) {
  return *reinterpret_cast<const Event*>(event);
}
inline Event& from_c(yeanay_event* event) { return *reinterpret_cast<Event*>(event); }
inline const yeanay_event* to_c(const Event* event) {
  return reinterpret_cast<const yeanay_event*>(event);
}
inline yeanay_events to_c(Events events) { return {to_c(events.begin()), events.size()}; }
inline yeanay_model* to_c(Model model) { return new yeanay_model{std::move(model)}; }

/// On Windows, a path built from `char` would be decoded in the local code page instead of UTF-8.
inline std::filesystem::path to_path(std::string_view utf8) {
  return std::u8string(utf8.begin(), utf8.end());
}

/// The C++ interface treats an empty name as no speaker, which here would hide a mistake.
inline const char* require_speaker_name(const char* speaker) {
  listening::validate_speaker_name(REQUIRED(speaker));
  return speaker;
}

}  // namespace yeanay::c
