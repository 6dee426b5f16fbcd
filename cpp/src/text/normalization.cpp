#include "text/normalization.hpp"

#include <algorithm>
#include <span>

#include "text/utf8.hpp"

namespace yeanay::text {
namespace {

struct Range {
  char32_t first, last;
  bool contains(char32_t code) const { return first <= code && code <= last; }
};

constexpr Range kSpaces[] = {
    {0, ' '},         {0x7F, 0xA0},     {0x2000, 0x200B}, {0x2028, 0x202F},
    {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}, {kInvalidCodePoint, kInvalidCodePoint}};
// Soft hyphen, direction marks and variation selectors.
constexpr Range kInvisible[] = {{0xAD, 0xAD}, {0x200E, 0x200F}, {0xFE00, 0xFE0F}};
constexpr Range kPunctuation[] = {
    {'!', '/'},        {':', '@'},       {'[', '`'},       {'{', '~'},       {0xA1, 0xA9},
    {0xAB, 0xB1},      {0xB6, 0xB8},     {0xBB, 0xBB},     {0xBF, 0xBF},     {0x37E, 0x37E},
    {0x589, 0x589},    {0x60C, 0x60C},   {0x61B, 0x61F},   {0x6D4, 0x6D4},   {0x964, 0x965},
    {0x2010, 0x205E},  {0x2190, 0x2BFF}, {0x3001, 0x3004}, {0x3008, 0x3020}, {0x30FB, 0x30FB},
    {0x1F000, 0x1FAFF}};
constexpr Range kKanaAndHan[] = {
    {0x3005, 0x3007}, {0x3040, 0x30FF}, {0x3400, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x323AF}};

bool contains(std::span<const Range> ranges, char32_t code) {
  return std::ranges::any_of(ranges, [code](Range range) { return range.contains(code); });
}

/// Every `stride`-th code point of `range` maps to itself plus `offset`.
struct Fold {
  Range range;
  int offset;
  unsigned stride = 1;
};

// Applied in order, so that a full-width capital becomes an ASCII capital, and then lower case.
constexpr Fold kFolds[] = {{{0xFF01, 0xFF5E}, -0xFEE0},  // full-width ASCII
                           {{0x30A1, 0x30F6}, -0x60},    // katakana
                           // Latin
                           {{'A', 'Z'}, 32},
                           {{0xC0, 0xD6}, 32},
                           {{0xD8, 0xDE}, 32},
                           {{0x100, 0x136}, 1, 2},
                           {{0x139, 0x147}, 1, 2},
                           {{0x14A, 0x176}, 1, 2},
                           {{0x179, 0x17D}, 1, 2},
                           {{0x1A0, 0x1A4}, 1, 2},
                           {{0x1AF, 0x1AF}, 1},
                           {{0x1CD, 0x1DB}, 1, 2},
                           {{0x1DE, 0x1EE}, 1, 2},
                           {{0x1F8, 0x21E}, 1, 2},
                           {{0x1E00, 0x1E94}, 1, 2},
                           {{0x1EA0, 0x1EFE}, 1, 2},
                           // Greek
                           {{0x386, 0x386}, 38},
                           {{0x388, 0x38A}, 37},
                           {{0x38C, 0x38C}, 64},
                           {{0x38E, 0x38F}, 63},
                           {{0x391, 0x3AB}, 32},
                           // Cyrillic
                           {{0x400, 0x40F}, 80},
                           {{0x410, 0x42F}, 32},
                           {{0x460, 0x480}, 1, 2},
                           {{0x48A, 0x4BE}, 1, 2},
                           {{0x4C1, 0x4CD}, 1, 2},
                           {{0x4D0, 0x52E}, 1, 2}};

// Each character of kVariants maps to the character at the same index of kStandardForms.
constexpr std::u32string_view kVariants = U"‘’ʼ´`“”„‐‑。、…İŸẞς",
                              kStandardForms = U"'''''\"\"\"--.,.iÿßσ";
static_assert(kVariants.size() == kStandardForms.size());

constexpr Range kHalfWidthKana{0xFF61, 0xFF9F};
constexpr std::u32string_view kFullWidthKana =
    U"。「」、・をぁぃぅぇぉゃゅょっーあいうえおかきくけこさしすせそたちつてと"
    U"なにぬねのはひふへほまみむめもやゆよらりるれろわん\u3099\u309A";
static_assert(kFullWidthKana.size() == kHalfWidthKana.last - kHalfWidthKana.first + 1);

char32_t fold_code_point(char32_t code) {
  if (kHalfWidthKana.contains(code)) code = kFullWidthKana[code - kHalfWidthKana.first];
  if (const auto index = kVariants.find(code); index != kVariants.npos) {
    return kStandardForms[index];
  }
  for (const auto& [range, offset, stride] : kFolds) {
    if (range.contains(code) && (code - range.first) % stride == 0) code += offset;
  }
  return code;
}

/// Returns the folded code points, with combining voicing marks merged into their kana.
std::u32string fold_text(std::string_view utf8) {
  constexpr char32_t kVoicedMark = 0x3099, kSemiVoicedMark = 0x309A;
  constexpr std::u32string_view kUnvoicedKana = U"かきくけこさしすせそたちつてとはひふへほ";
  std::u32string codes;
  while (!utf8.empty()) {
    const char32_t code = fold_code_point(pop_code_point(utf8));
    if ((code == kVoicedMark || code == kSemiVoicedMark) && !codes.empty() &&
        kUnvoicedKana.find(codes.back()) != kUnvoicedKana.npos) {
      codes.back() += code == kVoicedMark ? 1 : 2;
    } else if (code == U'ß') {
      codes += U"ss";
    } else if (!contains(kInvisible, code)) {
      codes += code;
    }
  }
  return codes;
}

bool is_word_character(char32_t code) {
  return !contains(kSpaces, code) && !contains(kPunctuation, code) && !contains(kKanaAndHan, code);
}

void append_utf8(char32_t code, std::string& bytes) {
  constexpr unsigned kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  int continuation_count = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  bytes += char(kLeadBits[continuation_count] | code >> 6 * continuation_count);
  while (continuation_count-- > 0) bytes += char(0x80 | (code >> 6 * continuation_count & 0x3F));
}

}  // namespace

std::vector<std::string> tokenize(std::string_view utf8) {
  const std::u32string codes = fold_text(utf8) + U' ';
  std::vector<std::string> tokens;
  bool is_in_word = false;
  for (std::size_t index = 0; index + 1 < codes.size(); ++index) {
    const char32_t code = codes[index];
    const bool continues_word =
        is_in_word && is_word_character(code == '\'' ? codes[index + 1] : code);
    is_in_word = continues_word || is_word_character(code);
    if (contains(kSpaces, code)) continue;
    if (!continues_word) tokens.emplace_back();
    append_utf8(code, tokens.back());
  }
  return tokens;
}

bool is_punctuation(std::string_view token) {
  return !token.empty() && contains(kPunctuation, pop_code_point(token)) && token.empty();
}

}  // namespace yeanay::text
