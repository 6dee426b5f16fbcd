#pragma once

#include <string>
#include <string_view>

namespace yeanay::text {

inline constexpr char32_t kInvalidCodePoint = 0xFFFFFFFF;

/// Removes the first code point from non-empty `bytes`, and returns it. For an invalid sequence it
/// removes one byte, and returns kInvalidCodePoint.
char32_t pop_code_point(std::string_view& bytes);

/// Valid UTF-8 of at most `max_bytes` on one line: invalid bytes are dropped, and each run of
/// spaces and control characters becomes one space, or none at either end.
std::string clean(std::string_view bytes, std::size_t max_bytes = std::string::npos);

}  // namespace yeanay::text
