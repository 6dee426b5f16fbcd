// Validation of arguments and model settings. Each function throws an Error for an invalid value.
#pragma once

#include "yeanay/model.hpp"

namespace yeanay::listening {

/// Requires a value in [0, 1], or none.
void validate_threshold(std::optional<float> threshold, const char* parameter_name = "threshold");

/// Requires 1 to `max_bytes` bytes of UTF-8 without control characters. `parameter_name` starts the
/// error message.
void validate_text(std::string_view text, const char* parameter_name,
                   std::size_t max_bytes = kMaxLabelBytes);

void validate_speaker_name(std::string_view name);

/// Requires valid text other than the reserved "unsure" and "silence".
void validate_label(std::string_view label);

/// Validates the labels and the text of each entry, but not the pronunciations.
void validate_phrases(const Phrases& phrases);

/// Requires a non-null pointer unless `count` is 0.
void validate_sample_pointer(const void* samples, std::size_t count);

}  // namespace yeanay::listening
