#include <doctest/doctest.h>

#ifndef _WIN32
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <random>

#include "storage/file.hpp"
#include "yeanay/error.hpp"

namespace yeanay::testing::files {

namespace fs = std::filesystem;
using storage::Access, storage::read_file, storage::replace_file;

struct TemporaryDirectory {
  const fs::path path =
      fs::temp_directory_path() / ("yeanay-test-" + std::to_string(std::random_device()()));
  TemporaryDirectory() { fs::create_directory(path); }
  ~TemporaryDirectory() { fs::remove_all(path); }
};

TEST_CASE("replace_file writes exact bytes to a Unicode path and leaves no temporary file") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / U"\u00FC\u65E5.yeanay";
  const std::string bytes("a\r\nb\n\0\x1A!", 8);
  for (const Access access : {Access::kUnchanged, Access::kOwnerOnly, Access::kUnchanged}) {
    replace_file(path, "previous contents", access);
    replace_file(path, bytes, access);
    CHECK_EQ(read_file(path), bytes);
  }
  CHECK_THROWS_AS(replace_file(directory.path, bytes), Error);
  CHECK_THROWS_AS(replace_file(directory.path / "absent" / "file", bytes), Error);
  CHECK_EQ(std::distance(fs::directory_iterator(directory.path), {}), 1);
}

#ifndef _WIN32
int replace_and_get_mode(const fs::path& path, Access access) {
  replace_file(path, "new", access);
  return int(fs::status(path).permissions());
}

TEST_CASE("replace_file preserves permissions, or restricts them to the owner") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / "file";
  const mode_t previous_umask = umask(022);
  CHECK_EQ(replace_and_get_mode(directory.path / "personal", Access::kOwnerOnly), 0600);
  CHECK_EQ(replace_and_get_mode(path, Access::kUnchanged), 0644);
  for (const int mode : {0600, 0640, 0666}) {
    fs::permissions(path, fs::perms(mode));
    CHECK_EQ(replace_and_get_mode(path, Access::kUnchanged), mode);
    CHECK_EQ(replace_and_get_mode(path, Access::kOwnerOnly), 0600);
  }
  umask(previous_umask);
}

TEST_CASE("replace_file preserves ownership when run as root" * doctest::skip(geteuid() != 0)) {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / "file";
  replace_file(path, "old");
  REQUIRE_EQ(chown(path.c_str(), 1234, 5678), 0);
  replace_file(path, "new", Access::kOwnerOnly);
  struct stat status;
  REQUIRE_EQ(stat(path.c_str(), &status), 0);
  CHECK_EQ(status.st_uid, 1234);
  CHECK_EQ(status.st_gid, 5678);
}
#endif

}  // namespace yeanay::testing::files
