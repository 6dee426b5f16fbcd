// File operations that the standard library lacks: creating a file with given permissions, and
// syncing to disk. Implemented in system_posix.cpp and system_windows.cpp.
#pragma once

#include <system_error>

#include "storage/file.hpp"

namespace yeanay::storage {

/// Creates `path`, which must not exist, as the replacement for `target`, which may be absent. Its
/// permissions are never wider than `access` allows. A failure may leave a partial file.
std::error_code write_replacement(const std::filesystem::path& path,
                                  const std::filesystem::path& target, std::string_view bytes,
                                  Access access);

/// Renames `from` over `to`, and syncs the change so that it survives a power failure if the file
/// system supports that.
std::error_code rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

enum class LockMode { kShared, kExclusive };

/// Tries to take an advisory lock on a directory, which lasts until the result is destroyed or the
/// process ends. Returns null only if another holder conflicts. Without support for such locks it
/// succeeds; on Windows, a file that is being written cannot be deleted in any case.
std::shared_ptr<const void> try_lock_directory(const std::filesystem::path& directory,
                                               LockMode mode);

/// Maps the first `size` bytes of a file read-only, until the result is destroyed.
std::shared_ptr<const void> map_file(const std::filesystem::path& path, std::size_t size,
                                     std::error_code& error);

/// Removes mapped pages, which start at a page boundary, from the process's resident memory.
void release_pages(std::string_view bytes);

}  // namespace yeanay::storage
