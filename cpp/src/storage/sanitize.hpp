#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace yeanay::storage {

/// Makes text from an untrusted file safe for an error message: truncates it to 32 bytes, and
/// replaces everything but printable ASCII by '?'.
inline std::string sanitize_text(std::string_view text) {
  std::string prefix(text.substr(0, 32));
  std::ranges::replace_if(prefix, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return prefix;
}

}  // namespace yeanay::storage
