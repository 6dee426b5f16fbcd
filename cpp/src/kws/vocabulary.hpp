// The speaker-independent part of keyword spotting: acoustic model, phone set and word lists.
#pragma once

#include <memory>

#include "kws/keyword_spotter.hpp"
#include "kws/word_decoder.hpp"
#include "yeanay/model.hpp"

namespace yeanay::kws {

/// A language's built-in word lists, in the syntax of parse_entry().
struct Language {
  Phrases phrases;
  std::vector<std::string> prefixes, suffixes, negators, confusables;
};

class Vocabulary {
 public:
  /// `archive` holds the "words.", "speller.", "graph." and "match." tensors.
  Vocabulary(std::shared_ptr<const storage::Archive> archive, PhoneSet phone_set,
             std::map<std::string, Language> languages);

  /// Returns a language's lists, which are empty for a language that has none.
  const Language& get_language(const std::string& name) const;
  /// Throws an Error that lists the available languages if `name` is not one of them.
  void require_language(const std::string& name) const;

  /// Whether a phrase may lack a pronunciation, which is of use only with a transcriber.
  enum class TextOnly { kRejected, kAllowed };

  /// Builds a spotter from `phrases` and the other word lists of a language. A phrase without IPA
  /// takes its pronunciation from `previous`, else from the built-in lists, else from G2P. Throws
  /// an Error that names an invalid phrase.
  KeywordSpotter build_spotter(const Phrases& phrases, const std::string& language_name,
                               TextOnly text_only, const KeywordSpotter& previous = {}) const;

  /// Returns a language's graph with the phrases that are not built in, or null if the model has no
  /// graphs. A language without a graph takes the English one.
  std::shared_ptr<const WordGraph> build_graph(std::span<const Phrase> phrases,
                                               const std::string& language_name) const;

  PhonePosteriors wrap_posteriors(std::span<const float> log_posteriors) const {
    return {log_posteriors, weights.phone_count, config.best_path_weight};
  }

  const PhoneSet phone_set;
  const std::map<std::string, Language> languages;
  const AcousticModelWeights weights;
  const KeywordSpotterConfig config;
  const WordDecoderConfig decoder_config;

 private:
  std::vector<Phones> find_built_in_pronunciations(const std::string& text,
                                                   const Language& preferred) const;

  std::shared_ptr<const storage::Archive> archive_;  // the G2P network is loaded on demand
};

}  // namespace yeanay::kws
