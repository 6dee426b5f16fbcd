#include "kws/phone_set.hpp"

#include "base/make_error.hpp"

namespace yeanay::kws {
namespace {

std::string_view trim_spaces(std::string_view text) {
  const auto first = text.find_first_not_of(' ');
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

/// True if `text` has a character that implies IPA: æ, ð, ŋ, or one from U+0240 to U+02FF.
bool has_ipa_only_symbol(std::string_view text) {
  return text.find_first_of("\xC9\xCA\xCB") != text.npos || text.find("æ") != text.npos ||
         text.find("ð") != text.npos || text.find("ŋ") != text.npos;
}

}  // namespace

void append_phone(Phones& phones, std::uint8_t phone) {
  if (phones.empty() || phones.back() != phone) phones.push_back(phone);
}

std::string pop_utf8_character(std::string_view& text) {
  std::size_t length = 1;
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;
  const std::string character(text.substr(0, length));
  text.remove_prefix(length);
  return character;
}

Phones PhoneSet::parse_ipa(std::string_view ipa) const {
  Phones phones;
  while (!ipa.empty()) {
    const std::string symbol = pop_utf8_character(ipa);
    const auto match = ipa_symbols.find(symbol);
    if (match == ipa_symbols.end()) {
      throw make_error("'", symbol, "' is not an IPA sign in the model's phone set");
    }
    for (const auto phone : match->second) append_phone(phones, phone);
  }
  return phones;
}

std::string PhoneSet::format_ipa(const Phones& phones) const {
  std::string ipa = "/";
  for (const auto phone : phones) ipa += phone_names[phone];
  return ipa + "/";
}

LexiconEntry parse_entry(std::string_view entry, const PhoneSet& phone_set) {
  entry = trim_spaces(entry);
  std::size_t start = entry.find_first_of("/[");
  if (start == entry.npos && has_ipa_only_symbol(entry)) {
    return {std::string(entry), {phone_set.parse_ipa(entry)}};
  }
  LexiconEntry parsed{std::string(trim_spaces(entry.substr(0, start))), {}};
  while (start != entry.npos) {
    const std::size_t end = entry.find_first_of("/]", start + 1);
    const std::size_t next = entry.find_first_not_of(' ', end + 1);
    if (end == entry.npos || (next != entry.npos && next != entry.find_first_of("/[", next))) {
      throw make_error("IPA must come last and between slashes, as in \"nein /naɪn/\", got '",
                       entry.substr(start), "'");
    }
    if (parsed.text.empty()) parsed.text = entry.substr(start, end + 1 - start);
    parsed.pronunciations.push_back(phone_set.parse_ipa(entry.substr(start + 1, end - start - 1)));
    start = next;
  }
  return parsed;
}

std::string format_entry(const LexiconEntry& entry, const PhoneSet& phone_set) {
  // Text that is itself IPA already gives the first pronunciation.
  const bool is_ipa = entry.text.find_first_of("/[") == 0;
  std::string formatted = entry.text;
  for (std::size_t index = is_ipa; index < entry.pronunciations.size(); ++index) {
    formatted += ' ' + phone_set.format_ipa(entry.pronunciations[index]);
  }
  return formatted;
}

}  // namespace yeanay::kws
