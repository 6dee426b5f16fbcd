#include "listening/names.hpp"

#include <algorithm>

#include "base/make_error.hpp"
#include "listening/validation.hpp"
#include "text/normalization.hpp"
#include "text/utf8.hpp"

namespace yeanay::listening {
namespace {

/// composed[i] is canonically equivalent to bases[i] followed by `mark`.
struct Decompositions {
  char32_t mark;
  std::u32string_view composed, bases;
};

// The lower-case Latin, Greek and Cyrillic letters of the Unicode Character Database.
// clang-format off
constexpr Decompositions kDecompositions[] = {
    {0x300, U"àèìòùǜǹѐѝḕṑẁầằềồờừỳ", U"aeiouünеиēōwâăêôơưy"},
    {0x301, U"áéíóúýćĺńŕśźǘǵǻǽǿΐάέήίΰόύώѓќḉḗḯḱḿṍṓṕṹẃấắếốớứ", U"aeiouyclnrszügåæøϊαεηιϋουωгкçēïkmõōpũwâăêôơư"},
    {0x302, U"âêîôûĉĝĥĵŝŵŷẑậệộ", U"aeioucghjswyzạẹọ"},
    {0x303, U"ãñõĩũṽẫẵẽễỗỡữỹ", U"anoiuvâăeêôơưy"},
    {0x304, U"āēīōūǖǟǡǣǭȫȭȱȳӣӯḡḹṝ", U"aeiouüäȧæǫöõȯyиуgḷṛ"},
    {0x306, U"ăĕğĭŏŭйўӂӑӗḝặ", U"aegiouиужаеȩạ"},
    {0x307, U"ċėġżȧȯḃḋḟḣṁṅṗṙṡṥṧṩṫẇẋẏẛ", U"cegzaobdfhmnprsśšṣtwxyſ"},
    {0x308, U"äëïöüÿϊϋёїӓӛӝӟӥӧӫӭӱӵӹḧṏṻẅẍẗ", U"aeiouyιυеіаәжзиоөэучыhõūwxt"},
    {0x309, U"ảẩẳẻểỉỏổởủửỷ", U"aâăeêioôơuưy"},
    {0x30a, U"åůẘẙ", U"auwy"},
    {0x30b, U"őűӳ", U"ouу"},
    {0x30c, U"čďěľňřšťžǎǐǒǔǚǧǩǯǰȟ", U"cdelnrstzaiouügkʒjh"},
    {0x30f, U"ȁȅȉȍȑȕѷ", U"aeioruѵ"},
    {0x311, U"ȃȇȋȏȓȗ", U"aeioru"},
    {0x31b, U"ơư", U"ou"},
    {0x323, U"ḅḍḥḳḷṃṇṛṣṭṿẉẓạẹịọợụựỵ", U"bdhklmnrstvwzaeioơuưy"},
    {0x324, U"ṳ", U"u"},
    {0x325, U"ḁ", U"a"},
    {0x326, U"șț", U"st"},
    {0x327, U"çģķļņŗşţȩḑḩ", U"cgklnrstedh"},
    {0x328, U"ąęįųǫ", U"aeiuo"},
    {0x32d, U"ḓḙḽṋṱṷ", U"delntu"},
    {0x32e, U"ḫ", U"h"},
    {0x330, U"ḛḭṵ", U"eiu"},
    {0x331, U"ḇḏḵḻṉṟṯẕẖ", U"bdklnrtzh"},
};
// clang-format on

bool is_combining_mark(char32_t code) { return code >= 0x300 && code < 0x370; }

void append_decomposed(char32_t code, std::u32string& codes) {
  constexpr char32_t kFirstHangul = 0xAC00, kLastHangul = 0xD7A3;
  if (code >= kFirstHangul && code <= kLastHangul) {  // Unicode, section 3.12
    const char32_t index = code - kFirstHangul;
    codes += {char32_t(0x1100 + index / 588), char32_t(0x1161 + index % 588 / 28)};
    if (index % 28 != 0) codes += char32_t(0x11A7 + index % 28);
    return;
  }
  for (const auto& [mark, composed, bases] : kDecompositions) {
    if (const std::size_t index = composed.find(code); index != composed.npos) {
      append_decomposed(bases[index], codes);
      code = mark;
      break;
    }
  }
  // The marks of one letter are sorted, since their order varies.
  std::size_t offset = codes.size();
  while (is_combining_mark(code) && offset > 0 && is_combining_mark(codes[offset - 1]) &&
         codes[offset - 1] > code) {
    --offset;
  }
  codes.insert(offset, 1, code);
}

enum class Punctuation { kKept, kDropped };

/// Returns the folded and decomposed tokens of `name`, each followed by a space.
std::u32string make_key(std::string_view name, Punctuation punctuation = Punctuation::kKept) {
  std::u32string key;
  for (const std::string& token : text::tokenize(name)) {
    if (punctuation == Punctuation::kDropped && text::is_punctuation(token)) continue;
    for (std::string_view bytes = token; !bytes.empty();) {
      append_decomposed(text::pop_code_point(bytes), key);
    }
    key += U' ';
  }
  return key;
}

/// True if two keys differ by at most one insertion, deletion, substitution or transposition.
/// Distinct words often differ that little if they are short ("left", "lift"), at their start
/// ("lower", "slower") or in an index ("level 1", "level 2"; "cup a", "cup b"), so those are
/// exempt.
bool is_typing_error(std::u32string_view key, std::u32string_view other) {
  constexpr std::size_t kMinLength = 5, kMinLengthForFirstLetter = 7;
  if (key.size() < other.size()) std::swap(key, other);
  const std::size_t start = std::ranges::mismatch(key, other).in1 - key.begin();
  if (key.size() <= (start == 0 ? kMinLengthForFirstLetter : kMinLength)) return false;
  const bool starts_token = start == 0 || key[start - 1] == U' ';
  key.remove_prefix(start);
  other.remove_prefix(start);
  if (key.empty() || other.empty()) return key.empty();
  const auto is_digit = [](char32_t code) { return code >= U'0' && code <= U'9'; };
  if (is_digit(key[0]) || is_digit(other[0]) || (starts_token && key[1] == U' ')) return false;
  return key.substr(1) == other || key.substr(1) == other.substr(1) ||
         (other.size() > 1 && key[0] == other[1] && key[1] == other[0] &&
          key.substr(2) == other.substr(2));
}

}  // namespace

bool are_names_equivalent(std::string_view name, std::string_view other) {
  return make_key(name) == make_key(other);
}

std::string resolve_name(std::string_view name, Names existing) {
  auto match = std::ranges::find(existing, name);
  if (match == existing.end()) {
    match = std::ranges::find_if(
        existing, [&](const std::string& other) { return are_names_equivalent(name, other); });
  }
  return match == existing.end() ? text::clean(name) : *match;
}

std::string resolve_label(std::string_view label, Names existing) {
  if (std::ranges::find(existing, label) != existing.end()) return std::string(label);
  validate_label(label);
  const std::string reserved_labels[] = {"unsure", "silence"};
  validate_label(resolve_name(label, reserved_labels));
  return resolve_name(label, existing);
}

void reject_near_miss(const std::string& label, Names existing) {
  if (std::ranges::find(existing, label) != existing.end()) return;
  for (const std::string& other : existing) {
    if (is_typing_error(make_key(label, Punctuation::kDropped),
                        make_key(other, Punctuation::kDropped))) {
      throw make_error("label '", label, "' is new, but nearly equals the label '", other,
                       "'; correct its spelling, or choose a more distinct name");
    }
  }
}

}  // namespace yeanay::listening
