#include "text/utf8.hpp"

#include <bit>
#include <cstdint>

namespace yeanay::text {

char32_t pop_code_point(std::string_view& bytes) {
  constexpr char32_t kMinimumByLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const std::string_view sequence = bytes;
  const auto lead = std::uint8_t(sequence[0]);
  bytes.remove_prefix(1);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length == 1 || length > 4 || length > sequence.size()) return kInvalidCodePoint;
  char32_t code = lead & 0x7F >> length;
  for (const char byte : sequence.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return kInvalidCodePoint;
    code = code << 6 | (byte & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  if (code < kMinimumByLength[length] || code > 0x10FFFF || is_surrogate) return kInvalidCodePoint;
  bytes.remove_prefix(length - 1);
  return code;
}

std::string clean(std::string_view bytes, std::size_t max_bytes) {
  std::string cleaned;
  for (bool follows_space = false; !bytes.empty();) {
    const std::string_view rest = bytes;
    const char32_t code = pop_code_point(bytes);
    if (code == kInvalidCodePoint || code == 0xFFFE || code == 0xFFFF) continue;
    if (code <= ' ' || (code >= 0x7F && code <= 0xA0) || code == 0x2028 || code == 0x2029) {
      follows_space = !cleaned.empty();
      continue;
    }
    const std::size_t length = rest.size() - bytes.size();
    if (cleaned.size() + follows_space + length > max_bytes) break;
    cleaned.append(follows_space, ' ').append(rest.substr(0, length));
    follows_space = false;
  }
  return cleaned;
}

}  // namespace yeanay::text
