#include <algorithm>

#include "listening/model_data.hpp"

namespace yeanay {

float Probabilities::operator[](std::string_view label) const {
  const auto match =
      std::find_if(begin(), end(), [&](auto& entry) { return label == entry.label; });
  return match == end() ? 0 : match->value;
}

void Probabilities::assign(const std::vector<std::string>& labels, const float* values) {
  size_ = std::min(labels.size(), kMaxLabels);
  for (std::size_t index = 0; index < size_; ++index) {
    Entry& entry = entries_[index];
    entry.label[labels[index].copy(entry.label, kMaxLabelBytes)] = '\0';
    entry.value = values[index];
  }
}

void Event::reserve() {
  for (std::string* text : {&label, &leaning, &phrase, &speaker}) text->reserve(kMaxLabelBytes);
  transcript.reserve(kMaxTranscriptBytes);
  description.hypotheses.reserve(kMaxTranscriptBytes);
  description.hypothesis_log_probabilities.reserve(kMaxHypotheses);
  description.values.reserve(tone::kMaxEmbeddingSize);
  description.phones.reserve(kws::kMaxFrames * kws::kMaxPhones);
  description.voice.reserve(kws::kMaxEmbeddingDim);
}

}  // namespace yeanay
