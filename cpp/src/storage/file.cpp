#include "storage/file.hpp"

#include <cerrno>
#include <fstream>
#include <random>
#include <thread>

#include "base/make_error.hpp"
#include "storage/archive.hpp"
#include "storage/system.hpp"

namespace yeanay::storage {
namespace {

namespace fs = std::filesystem;

constexpr char kTemporaryPrefix[] = ".yeanay-", kTemporarySuffix[] = ".tmp";

/// Writers share the lock while their temporary file exists. Returns null after a timeout of 1 s,
/// since another program may hold a lock on the directory indefinitely.
std::shared_ptr<const void> lock_directory(const fs::path& directory, LockMode mode) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    if (auto lock = try_lock_directory(directory, mode)) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return nullptr;
}

Error make_file_error(const char* action, const fs::path& path, const std::string& reason) {
  return make_error("cannot ", action, " ", to_utf8(path), ": ", reason);
}

std::size_t get_file_size(const fs::path& path, std::size_t max_bytes) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) throw make_file_error("read", path, error.message());
  if (size > max_bytes) {
    throw make_file_error("read", path,
                          "a model file must be at most " + std::to_string(max_bytes >> 20) +
                              " MB, got " + std::to_string(size) + " bytes");
  }
  return size;
}

}  // namespace

Archive map_archive(const fs::path& path, std::string_view kind) {
  const std::size_t size = get_file_size(path, kMaxMappedBytes);
  if (size == 0) throw make_file_error("read", path, "the file is empty");
  std::error_code error;
  const std::shared_ptr<const void> mapping = map_file(path, size, error);
  if (error) throw make_file_error("read", path, error.message());
  return parse({static_cast<const char*>(mapping.get()), size}, kind, mapping);
}

std::string read_file(const fs::path& path) {
  const std::size_t size = get_file_size(path, kMaxFileBytes);
  std::string bytes(size, '\0');
  errno = 0;
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), size)) {
    throw make_file_error("read", path, std::generic_category().message(errno ? errno : EIO));
  }
  return bytes;
}

void replace_file(const fs::path& path, std::string_view bytes, Access access) {
  std::error_code error, ignored;
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) throw make_file_error("write", path, error.message());
  const fs::file_status target_status = fs::status(target, ignored);
  if (fs::exists(target_status) && !fs::is_regular_file(target_status)) {
    throw make_file_error("write", path, "it is not a regular file");
  }
  const auto lock = lock_directory(target.parent_path(), LockMode::kShared);
  const fs::path temporary_path =
      target.parent_path() /
      (kTemporaryPrefix + std::to_string(std::random_device()()) + kTemporarySuffix);
  error = write_replacement(temporary_path, target, bytes, access);
  if (!error) error = rename_durably(temporary_path, target);
  if (error) {
    if (error != std::errc::file_exists) fs::remove(temporary_path, ignored);
    throw make_file_error("write", path, error.message());
  }
}

void remove_stale_temporary_files(const fs::path& path) {
  std::error_code error;
  const fs::path directory = fs::weakly_canonical(path, error).parent_path() / ".";
  std::vector<fs::path> temporary_paths;
  if (error) return;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& candidate = entry->path();
    if (candidate.extension() == kTemporarySuffix &&
        to_utf8(candidate.filename()).starts_with(kTemporaryPrefix)) {
      temporary_paths.push_back(candidate);
    }
  }
  if (temporary_paths.empty()) return;
  if (const auto lock = lock_directory(directory, LockMode::kExclusive)) {
    for (const fs::path& temporary_path : temporary_paths) fs::remove(temporary_path, error);
  }
}

}  // namespace yeanay::storage
