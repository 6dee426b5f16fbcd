#ifndef _WIN32

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "storage/system.hpp"

namespace yeanay::storage {
namespace {

namespace fs = std::filesystem;

std::error_code get_last_error() { return {errno, std::generic_category()}; }

/// Errors are ignored: they leave the file owner-only, and are expected on file systems without
/// permissions, such as FAT.
void inherit_permissions(int file, const struct stat& target_status, Access access) {
  const bool has_same_group = ::fchown(file, target_status.st_uid, target_status.st_gid) == 0 ||
                              ::fchown(file, uid_t(-1), target_status.st_gid) == 0;
  mode_t mode = target_status.st_mode & (access == Access::kOwnerOnly ? S_IRWXU : 0777);
  // The new group had the old file's "other" permissions, so it must not get more than those.
  if (!has_same_group) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  ::fchmod(file, mode);
}

std::error_code write_and_sync(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return get_last_error();
    if (written > 0) bytes.remove_prefix(written);
  }
  return ::fsync(file) == 0 ? std::error_code() : get_last_error();
}

}  // namespace

std::error_code write_replacement(const fs::path& path, const fs::path& target,
                                  std::string_view bytes, Access access) {
  struct stat target_status;
  const bool target_exists = ::stat(target.c_str(), &target_status) == 0;
  const mode_t mode = target_exists || access == Access::kOwnerOnly ? 0600 : 0666;
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file < 0) return get_last_error();
  if (target_exists) inherit_permissions(file, target_status, access);
  const std::error_code error = write_and_sync(file, bytes);
  ::close(file);
  return error;
}

std::error_code rename_durably(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) return error;
  const int directory = ::open((to.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
  if (directory >= 0) {
    ::fsync(directory);
    ::close(directory);
  }
  return {};
}

std::shared_ptr<const void> try_lock_directory(const fs::path& directory, LockMode mode) {
  const std::shared_ptr<const int> file(
      new int(::open((directory / ".").c_str(), O_RDONLY | O_CLOEXEC)), [](const int* descriptor) {
        if (*descriptor >= 0) ::close(*descriptor);
        delete descriptor;
      });
  const int operation = (mode == LockMode::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  return ::flock(*file, operation) != 0 && errno == EWOULDBLOCK ? nullptr : file;
}

std::shared_ptr<const void> map_file(const fs::path& path, std::size_t size,
                                     std::error_code& error) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* const start = file < 0 ? MAP_FAILED : ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) error = get_last_error();
  if (file >= 0) ::close(file);
  if (error) return nullptr;
  return {start, [size](void* mapped) { ::munmap(mapped, size); }};
}

void release_pages(std::string_view bytes) {
  ::madvise(const_cast<char*>(bytes.data()), bytes.size(), MADV_DONTNEED);
}

}  // namespace yeanay::storage

#endif
