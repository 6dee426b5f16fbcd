#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "storage/archive.hpp"

namespace yeanay::storage {

/// The permissions of a written file.
enum class Access {
  kUnchanged,  ///< Those of the replaced file, or the system default for a new file.
  kOwnerOnly,  ///< Owner only, from the moment of creation. For personal data.
};

/// Returns a path as text for an error message.
inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

/// Memory-maps and parses a model file of at most kMaxMappedBytes. Throws an Error as parse() does.
Archive map_archive(const std::filesystem::path& path, std::string_view kind);

/// Returns the file's contents. Throws an Error if it is unreadable or larger than kMaxFileBytes.
std::string read_file(const std::filesystem::path& path);

/// Replaces `path` atomically: writes a temporary file in the same directory, syncs it and renames
/// it. The old file stays intact if the process is killed or the disk is full. Follows symbolic
/// links. Throws an Error on failure.
void replace_file(const std::filesystem::path& path, std::string_view bytes,
                  Access access = Access::kUnchanged);

/// Deletes the temporary files that killed calls of replace_file() left in the directory of `path`.
/// It waits up to a second for running calls to finish, and ignores files that it may not delete.
void remove_stale_temporary_files(const std::filesystem::path& path);

}  // namespace yeanay::storage
