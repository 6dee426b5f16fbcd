#include "listening/stops.hpp"

#include <algorithm>
#include <cmath>

#include "kws/stop_phrases.hpp"
#include "listening/text_scores.hpp"
#include "text/classifier.hpp"
#include "text/normalization.hpp"
#include "text/phrase_search.hpp"

namespace yeanay::listening {

float score_stop_text(const ModelData& data, std::string_view text) {
  // A built-in phrase must fill its clause. Among other words, the text classifier judges it.
  constexpr float kMinBuiltInProbability = 0.95f;
  if (!data.has_phrases()) return 0;
  const std::string& language = data.acoustic->language;
  const text::TokenViews tokens(text);
  float probability = 0;
  if (uses_text_classifier(data)) {
    probability = text::Classifier::get_builtin().classify(
        tokens.get_views(), language)[std::size_t(text::Intent::kStop)];
  }
  text::PhraseSearch search;
  search.set_tokens(tokens.get_views());
  for (const std::string_view phrase : kws::list_built_in_stop_texts(language)) {
    const float match_probability = search.find(text::make_search_key(phrase)).probability;
    if (match_probability > kMinBuiltInProbability) {
      probability = std::max(probability, match_probability);
    }
  }
  for (const kws::Phrase& phrase : data.get_phrases()) {
    if (phrase.label != "stop") continue;
    probability = std::max(probability, search.find(phrase.search_key).probability);
  }
  return probability;
}

void fill_early_stop(const ModelData& data, const kws::StopMatch& stop, Span span, Event& event) {
  std::array<float, kMaxLabels + 1> probabilities{};
  probabilities[find_label_index(data.labels, "neutral")] = 1;
  event.start = span.start;
  event.end = span.end;
  event.label = event.leaning = "neutral";
  event.confidence = 1;
  event.score = event.tone = 0;
  event.probabilities.assign(data.labels, probabilities.data());
  event.is_stop = true;
  event.stop_probability = stop.probability;
  event.is_final = false;
}

}  // namespace yeanay::listening
