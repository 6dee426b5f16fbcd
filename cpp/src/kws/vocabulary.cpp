#include "kws/vocabulary.hpp"

#include <optional>

#include "base/make_error.hpp"
#include "kws/g2p.hpp"
#include "text/phrase_search.hpp"

namespace yeanay::kws {
namespace {

PhoneSet validate_phone_set(PhoneSet phone_set) {
  constexpr std::size_t kMaxNameBytes = 4;
  const std::size_t count = phone_set.phone_names.size();
  if (count < 2 || count > kMaxPhones) {
    throw make_error("invalid model: vocabulary.phones must have 2 to ", kMaxPhones,
                     " entries, got ", count);
  }
  for (const std::string& name : phone_set.phone_names) {
    if (name.size() > kMaxNameBytes) {
      throw make_error("invalid model: an entry of vocabulary.phones must be at most ",
                       kMaxNameBytes, " bytes long, got ", name.size());
    }
  }
  for (const auto& [symbol, phones] : phone_set.ipa_symbols) {
    for (const std::size_t phone : phones) {
      if (phone == 0 || phone >= count) {
        throw make_error("invalid model: a phone index in vocabulary.signs must be from 1 to ",
                         count - 1, ", got ", phone);
      }
    }
  }
  return phone_set;
}

void validate_entry(const LexiconEntry& entry) {
  if (entry.pronunciations.size() > kMaxPronunciations) {
    throw make_error("a phrase must have at most ", kMaxPronunciations, " pronunciations, got ",
                     entry.pronunciations.size());
  }
  for (const Phones& phones : entry.pronunciations) {
    if (phones.empty() || phones.size() > kMaxPhrasePhones) {
      throw make_error("a pronunciation must have 1 to ", kMaxPhrasePhones, " phones, got ",
                       phones.size());
    }
  }
}

std::vector<Phones> parse_pronunciations(const std::vector<std::string>& entries,
                                         const PhoneSet& phone_set) {
  if (entries.size() > kMaxPhrases) {
    throw make_error("invalid model: a word list in vocabulary.languages must have at most ",
                     kMaxPhrases, " entries, got ", entries.size());
  }
  std::vector<Phones> pronunciations;
  for (const std::string& entry : entries) {
    const LexiconEntry parsed = parse_entry(entry, phone_set);
    validate_entry(parsed);
    pronunciations.insert(pronunciations.end(), parsed.pronunciations.begin(),
                          parsed.pronunciations.end());
  }
  return pronunciations;
}

std::string to_ascii_lowercase(std::string text) {
  for (char& byte : text) byte = byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
  return text;
}

bool is_entry_of(const std::string& text, const std::string& entry) {
  return entry.starts_with(to_ascii_lowercase(text) + " /");
}

bool is_primary_keyword(const std::string& text, const Language& lists) {
  return std::any_of(lists.phrases.begin(), lists.phrases.end(), [&](const auto& list) {
    return !list.second.empty() && is_entry_of(text, list.second.front());
  });
}

bool is_listed(const Phrase& phrase, const Language& lists) {
  const auto entries = lists.phrases.find(phrase.label);
  return entries != lists.phrases.end() && std::ranges::any_of(entries->second, [&](auto& entry) {
           return is_entry_of(phrase.text, entry);
         });
}

/// True if each built-in phrase is among `phrases`. One that a user has moved to another label
/// counts.
bool contains_all(const std::vector<Phrase>& phrases, const Language& lists) {
  for (const auto& [label, entries] : lists.phrases) {
    for (const std::string& entry : entries) {
      const auto is_this = [&](const Phrase& phrase) { return is_entry_of(phrase.text, entry); };
      if (std::ranges::none_of(phrases, is_this)) return false;
    }
  }
  return !lists.phrases.empty();
}

/// False if `others` already has `phrase`. Throws an Error if a phrase with another label shares a
/// pronunciation with it.
bool is_new_phrase(const Phrase& phrase, const std::vector<Phrase>& others) {
  for (const Phrase& other : others) {
    if (other.label == phrase.label && other.text == phrase.text &&
        other.pronunciations == phrase.pronunciations) {
      return false;
    }
    if (other.label != phrase.label &&
        std::find_first_of(phrase.pronunciations.begin(), phrase.pronunciations.end(),
                           other.pronunciations.begin(),
                           other.pronunciations.end()) != phrase.pronunciations.end()) {
      throw make_error("it sounds the same as '", other.text, "', which has the label '",
                       other.label, "'");
    }
  }
  return true;
}

}  // namespace

Vocabulary::Vocabulary(std::shared_ptr<const storage::Archive> archive,
                       PhoneSet unvalidated_phone_set, std::map<std::string, Language> lists)
    : phone_set(validate_phone_set(std::move(unvalidated_phone_set))),
      languages(std::move(lists)),
      weights(*archive, int(phone_set.phone_names.size())),
      config(*archive),
      decoder_config(*archive),
      archive_(std::move(archive)) {}

const Language& Vocabulary::get_language(const std::string& name) const {
  static const Language kEmpty;
  const auto match = languages.find(to_ascii_lowercase(name));
  return match == languages.end() ? kEmpty : match->second;
}

void Vocabulary::require_language(const std::string& name) const {
  if (languages.contains(to_ascii_lowercase(name))) return;
  std::string names;
  for (const auto& [language_name, lists] : languages) {
    names += (names.empty() ? "" : ", ") + language_name;
  }
  throw make_error("language must be one of ", names, ", got '", name,
                   "'; for another language, use a transcriber, or pass custom phrases in IPA");
}

std::vector<Phones> Vocabulary::find_built_in_pronunciations(const std::string& text,
                                                             const Language& preferred) const {
  std::vector<const Language*> search_order{&preferred};
  for (const auto& [name, lists] : languages) search_order.push_back(&lists);
  for (const Language* lists : search_order) {
    for (const auto& [label, entries] : lists->phrases) {
      for (const std::string& entry : entries) {
        if (is_entry_of(text, entry)) return parse_entry(entry, phone_set).pronunciations;
      }
    }
  }
  return {};
}

KeywordSpotter Vocabulary::build_spotter(const Phrases& phrases, const std::string& language_name,
                                         TextOnly text_only, const KeywordSpotter& previous) const {
  const Language& lists = get_language(language_name);
  KeywordSpotter spotter;
  spotter.prefixes = parse_pronunciations(lists.prefixes, phone_set);
  spotter.suffixes = parse_pronunciations(lists.suffixes, phone_set);
  spotter.negators = parse_pronunciations(lists.negators, phone_set);
  std::size_t count = 0;
  for (const auto& [label, entries] : phrases) count += entries.size();
  if (count > kMaxPhrases) {
    throw make_error("a model can have at most ", kMaxPhrases, " phrases, got ", count);
  }
  std::optional<G2p> g2p;
  for (const auto& [label, entries] : phrases) {
    for (const std::string& entry : entries) {
      try {
        Phrase phrase{parse_entry(entry, phone_set), label};
        if (phrase.text.size() > kMaxLabelBytes) {
          throw make_error("its text must be at most ", kMaxLabelBytes, " bytes long, got ",
                           phrase.text.size());
        }
        const bool is_previous =
            std::ranges::count(previous.phrases, phrase.text, &Phrase::text) > 0;
        for (const Phrase& other : previous.phrases) {
          if (phrase.pronunciations.empty() && other.text == phrase.text) {
            phrase.pronunciations = other.pronunciations;
          }
        }
        const std::vector<Phones> built_in = find_built_in_pronunciations(phrase.text, lists);
        if (built_in.empty()) phrase.boost = config.custom_keyword_boost;
        if (is_primary_keyword(phrase.text, lists)) phrase.boost = config.primary_keyword_boost;
        if (phrase.pronunciations.empty()) phrase.pronunciations = built_in;
        if (phrase.pronunciations.empty()) {
          if (!g2p) g2p.emplace(*archive_, weights.phone_count);
          try {
            phrase.pronunciations = {g2p->predict_phones(phrase.text)};
            validate_entry(phrase);
          } catch (const Error&) {
            if ((text_only == TextOnly::kRejected && !is_previous) || phrase.text.empty()) throw;
            phrase.pronunciations.clear();
          }
        }
        validate_entry(phrase);
        phrase.is_built_in = is_listed(phrase, lists);
        phrase.search_key = text::make_search_key(phrase.text);
        if (is_new_phrase(phrase, spotter.phrases)) spotter.phrases.push_back(std::move(phrase));
      } catch (const Error& error) {
        throw make_error("invalid phrase '", entry, "': ", error.what());
      }
    }
  }
  for (const Phones& confusable : parse_pronunciations(lists.confusables, phone_set)) {
    const auto has_pronunciation = [&](const Phrase& phrase) {
      return std::count(phrase.pronunciations.begin(), phrase.pronunciations.end(), confusable) > 0;
    };
    if (std::none_of(spotter.phrases.begin(), spotter.phrases.end(), has_pronunciation)) {
      spotter.confusables.push_back(confusable);
    }
  }
  spotter.has_all_built_in_phrases = contains_all(spotter.phrases, lists);
  spotter.graph = build_graph(spotter.phrases, language_name);
  return spotter;
}

std::shared_ptr<const WordGraph> Vocabulary::build_graph(std::span<const Phrase> phrases,
                                                         const std::string& language_name) const {
  for (const std::string& name : {to_ascii_lowercase(language_name), std::string("en")}) {
    const std::string prefix = "graph." + name + ".";
    if (!archive_->has(prefix + "words")) continue;
    std::vector<LexiconEntry> entries;
    std::ranges::remove_copy_if(phrases, std::back_inserter(entries), &Phrase::is_built_in);
    auto graph = std::make_shared<WordGraph>(*archive_, prefix, weights.phone_count);
    graph->add_phrases(entries);
    return graph;
  }
  return nullptr;
}

}  // namespace yeanay::kws
