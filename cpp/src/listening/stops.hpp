// Requests to halt: their phrases in a model, their probability in a text, and their early event.
#pragma once

#include "kws/stop_detector.hpp"
#include "listening/model_data.hpp"

namespace yeanay::listening {

inline constexpr float kDefaultStopThreshold = 0.5f;

/// Returns the probability that `text` is a request to halt. Requires data.acoustic.
float score_stop_text(const ModelData& data, std::string_view text);

/// Writes the report of `stop`, which carries no feedback, into an `event` that is new or holds an
/// earlier report. Does not allocate.
void fill_early_stop(const ModelData& data, const kws::StopMatch& stop, Span span, Event& event);

}  // namespace yeanay::listening
