#include "kws/stop_phrases.hpp"

#include <algorithm>

#include "yeanay/error.hpp"

namespace yeanay::kws {
namespace {

/// Comma-separated entries, in the syntax of parse_entry().
struct WordLists {
  std::string_view language;
  /// The other phrases are rarer, or occur in ordinary sentences too, so they need a better match.
  std::string_view primary_phrases, other_phrases;
  std::string_view prefixes, suffixes, inhibitors;
};

constexpr float kPrimaryStopBoost = 3.5f, kOtherStopBoost = 1.5f;

constexpr WordLists kWordLists[] = {
    {"en", "stop /stɑp/ /stɔp/", "",
     "no /noʊ/, please /pliz/, oh /oʊ/, okay /oʊkeɪ/, hey /heɪ/, wait /weɪt/, whoa /woʊ/, "
     "just /dʒʌs/, now /naʊ/, and /ænd/, robot /ɹoʊbɑt/, I said /aɪ sɛd/, can you /kæn ju/, "
     "could you /kʊd ju/, you need to /ju nid tə/",
     "it /ɪt/, that /ðæt/, now /naʊ/, please /pliz/, moving /muvɪŋ/, right there /ɹaɪt ðɛɹ/",
     "don't /doʊnt/ /doʊn/ /doʊ/ /don/, won't /woʊnt/ /oʊnt/ /ont/ /wʌnt/, not /nɑt/, "
     "do not /du nɑ/, never /nɛvɜ/, can't /kænt/, non /nɑn/, doesn't /zənt/, didn't /dənt/, "
     "the /ðə/, bus /bʌs/ /bʌ/ /bɑ/ /bɜ/, the bus /ðə bʌ/, next /nɛks/ /nɛk/, last /læs/, "
     "my /maɪ/, full /fʊl/ /fo/, will /wɪl/ /wil/"},
    {"de", "stopp /ʃtɔp/, stop /stɔp/ /stɑp/",
     "halt /halt/, hör auf /høɐ aʊf/ /høʁ aʊf/, anhalten /anhaltən/",
     "nein /naɪn/, bitte /bɪtə/, oh /o/, jetzt /jɛts/", "bitte /bɪtə/, jetzt /jɛts/",
     "nicht /nɪçt/ /nɪç/ /nɪʃt/, kein /kaɪn/, ein /aɪn/, der /deɐ/, ist /ɪst/"},
    {"es", "stop /stop/ /estop/ /stɑp/",
     "para /paɾa/, basta /basta/, alto /alto/, detente /detente/", "por favor /poɾ faboɾ/, ya /ja/",
     "por favor /poɾ faboɾ/, ya /ja/", "el /el/, un /un/, más /mas/, es /es/"},
    {"fr", "stop /stɔp/ /stɑp/", "arrête /aʁɛt/, arrêtez /aʁete/", "non /nɔ/, oh /o/",
     "toi /twa/, ça /sa/", "pas /pa/, le /lə/, ne /nə/, ne t' /nə t/"},
    {"ja", "ストップ /sutopu/ /stopu/, stop /stɑp/",
     "やめて /jamete/, 止まれ /tomaɾe/, 止まって /tomate/", "あ /a/, だめ /dame/, ちょっと /tɕoto/",
     "ください /kudasai/", "バス /basu/"},
    {"zh", "stop /stɑp/", "停 /tiŋ/, 停下 /tiŋ ɕja/, 停止 /tiŋ dʒɜ/", "快 /kwai/, 请 /tɕiŋ/",
     "来 /lai/", "不 /bu/, 不要 /bu jau/, 别 /bjɛ/"},
};

// The acoustic model is biased towards "stop" in every language.
constexpr std::string_view kConfusables =
    "start /stɑɹt/ /stɑt/, star /stɑɹ/, step /stɛp/, stock /stɑk/ /stɑpk/, stuff /stʌf/, "
    "stuck /stʌk/, stomp /stɑmp/, spot /spɑt/, stack /stæk/, staff /stæf/, stamp /stæmp/, "
    "stopped /stɑpt/";

const WordLists& find_word_lists(std::string_view language) {
  const WordLists* const lists = std::ranges::find(kWordLists, language, &WordLists::language);
  return lists == std::end(kWordLists) ? kWordLists[0] : *lists;
}

std::vector<std::string_view> split_entries(std::string_view list) {
  std::vector<std::string_view> entries;
  while (!list.empty()) {
    entries.push_back(list.substr(0, list.find(", ")));
    list.remove_prefix(std::min(entries.back().size() + 2, list.size()));
  }
  return entries;
}

std::string_view get_entry_text(std::string_view entry) {
  return entry.substr(0, entry.find(" /"));
}

/// Calls sink(entry) for each entry. An entry that the phone set cannot express has no
/// pronunciation, and so matches only as text.
template <class Sink>
void parse_list(std::string_view list, const PhoneSet& phone_set, Sink&& sink) {
  for (const std::string_view entry : split_entries(list)) {
    try {
      sink(parse_entry(entry, phone_set));
    } catch (const Error&) {
      sink(LexiconEntry{std::string(get_entry_text(entry)), {}});
    }
  }
}

std::vector<Phones> parse_pronunciations(std::string_view list, const PhoneSet& phone_set) {
  std::vector<Phones> pronunciations;
  parse_list(list, phone_set, [&](const LexiconEntry& entry) {
    std::ranges::copy(entry.pronunciations, std::back_inserter(pronunciations));
  });
  return pronunciations;
}

}  // namespace

StopGrammar::StopGrammar(std::string_view language, std::span<const Phrase> model_phrases,
                         const PhoneSet& phone_set) {
  const WordLists& lists = find_word_lists(language);
  const auto add_phrases = [&](std::string_view list, float boost) {
    parse_list(list, phone_set,
               [&](const LexiconEntry& entry) { phrases.push_back({entry, "stop", boost, true}); });
  };
  add_phrases(lists.primary_phrases, kPrimaryStopBoost);
  add_phrases(lists.other_phrases, kOtherStopBoost);
  for (const Phrase& phrase : model_phrases) {
    if (phrase.label == "stop") phrases.push_back({phrase, "stop", kPrimaryStopBoost, false});
  }
  prefixes = parse_pronunciations(lists.prefixes, phone_set);
  suffixes = parse_pronunciations(lists.suffixes, phone_set);
  inhibitors = parse_pronunciations(lists.inhibitors, phone_set);
  confusables = parse_pronunciations(kConfusables, phone_set);
}

std::vector<std::string_view> list_built_in_stop_texts(std::string_view language) {
  const WordLists& lists = find_word_lists(language);
  std::vector<std::string_view> texts;
  for (const std::string_view list : {lists.primary_phrases, lists.other_phrases}) {
    std::ranges::transform(split_entries(list), std::back_inserter(texts), get_entry_text);
  }
  return texts;
}

}  // namespace yeanay::kws
