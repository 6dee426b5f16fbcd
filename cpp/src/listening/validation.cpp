#include "listening/validation.hpp"

#include <nlohmann/json.hpp>

#include "base/make_error.hpp"

namespace yeanay::listening {

void validate_threshold(std::optional<float> threshold, const char* parameter_name) {
  if (threshold && !(*threshold >= 0 && *threshold <= 1)) {
    throw make_error(parameter_name, " must be from 0 to 1, got ", *threshold);
  }
}

// The messages do not quote the text, which may be unprintable.
void validate_text(std::string_view text, const char* parameter_name, std::size_t max_bytes) {
  if (text.empty() || text.size() > max_bytes) {
    throw make_error(parameter_name, " must be 1 to ", max_bytes, " bytes long, got ", text.size());
  }
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (const int code = static_cast<unsigned char>(text[offset]); code < 0x20 || code == 0x7F) {
      throw make_error(parameter_name, " must have no control characters, got ASCII code ", code,
                       " at byte ", offset);
    }
  }
  try {
    nlohmann::json(text).dump();
  } catch (const nlohmann::json::exception&) {
    throw make_error(parameter_name, " must be UTF-8 text, got an invalid byte sequence");
  }
}

void validate_speaker_name(std::string_view name) { validate_text(name, "speaker name"); }

void validate_label(std::string_view label) {
  if (label == "unsure" || label == "silence") {
    throw make_error("label must not be 'unsure' or 'silence', which are reserved, got '", label,
                     "'");
  }
  validate_text(label, "label");
}

void validate_phrases(const Phrases& phrases) {
  constexpr std::size_t kMaxEntryBytes = 1023;
  for (const auto& [label, entries] : phrases) {
    validate_label(label);
    for (const std::string& entry : entries) {
      validate_text(entry, "a phrase with its IPA", kMaxEntryBytes);
    }
  }
}

void validate_sample_pointer(const void* samples, std::size_t count) {
  if (!samples && count > 0) throw make_error("samples is null, but its length is ", count);
}

}  // namespace yeanay::listening
