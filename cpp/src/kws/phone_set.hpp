// The acoustic model's phone set, and lexicon entries: phrases with pronunciations in IPA.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace yeanay::kws {

/// A sequence of phone indices, without CTC blanks or adjacent duplicates.
using Phones = std::vector<std::uint8_t>;
inline constexpr std::size_t kMaxPhrasePhones = 48, kMaxPronunciations = 4;

/// Appends `phone` unless it equals the last one.
void append_phone(Phones& phones, std::uint8_t phone);

/// Removes the first code point from `text`, which must not be empty, and returns it.
std::string pop_utf8_character(std::string_view& text);

struct PhoneSet {
  /// Throws an Error for a character that is not in `ipa_symbols`.
  Phones parse_ipa(std::string_view ipa) const;
  /// Returns the IPA transcription between slashes.
  std::string format_ipa(const Phones& phones) const;

  std::vector<std::string> phone_names;       // in IPA; index 0 is the CTC blank
  std::map<std::string, Phones> ipa_symbols;  // each symbol maps to zero or more phones
};

struct LexiconEntry {
  std::string text;
  std::vector<Phones> pronunciations;
};

/// Parses English text, IPA between slashes, or any text followed by such IPA, as in
/// "nein /naɪn/". Text without IPA yields no pronunciations.
LexiconEntry parse_entry(std::string_view entry, const PhoneSet& phone_set);

/// The inverse of parse_entry().
std::string format_entry(const LexiconEntry& entry, const PhoneSet& phone_set);

}  // namespace yeanay::kws
