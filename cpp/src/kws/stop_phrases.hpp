// The phrases that request a halt, and the words around them that support or contradict a request.
#pragma once

#include "kws/keyword_spotter.hpp"

namespace yeanay::kws {

struct StopGrammar {
  /// Takes the built-in lists of `language`, or else of English, and adds the `model_phrases` of
  /// the label "stop". Every language has the English "stop".
  StopGrammar(std::string_view language, std::span<const Phrase> model_phrases,
              const PhoneSet& phone_set);

  std::vector<Phrase> phrases;
  std::vector<Phones> prefixes, suffixes;  // as in "please stop" and "stop it"
  std::vector<Phones> inhibitors;          // a phrase after one is no request: "don't", "the"
  std::vector<Phones> confusables;         // words that sound like a phrase: "start", "step"
};

/// Returns the texts of StopGrammar's built-in phrases, without parsing their pronunciations.
std::vector<std::string_view> list_built_in_stop_texts(std::string_view language);

}  // namespace yeanay::kws
