#include <doctest/doctest.h>

#ifndef _WIN32
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <csignal>

#include "fixtures.hpp"
#include "malformed_models.hpp"
#include "probe.hpp"

namespace yeanay::testing::model_file {

namespace fs = std::filesystem;

std::string make_small_file(unsigned seed) {
  std::mt19937 random(seed);
  return storage::serialize(make_small_model(random));
}

/// Returns the message of the Error that loading throws, or "" on success.
std::string get_load_error(std::string_view file) {
  try {
    Model::from_bytes(file);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

/// Returns a file with a valid checksum and no tensor data.
std::string make_header_only_file(const std::string& entries,
                                  const std::string& kind = "feedback") {
  const std::string text = R"({"__metadata__":{"checksum":"0000000000000000","kind":")" + kind +
                           R"(","settings":"{}","version":"1"},)" + entries + "}";
  const std::uint64_t length = text.size();
  return with_valid_checksum(std::string(reinterpret_cast<const char*>(&length), sizeof length) +
                             text);
}

std::string make_tensor_entry(const std::string& shape, const std::string& end = "0") {
  return R"("a":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":[0,)" + end + "]}";
}

TEST_CASE("the checksum is CRC-64/XZ") {
  CHECK_EQ(storage::checksum("123456789"), 0x995DC9BBDF1939FA);
}

TEST_CASE("every truncation and every changed byte is rejected") {
  std::string file = make_small_file(0);
  for (unsigned seed = 1; seed < 12; ++seed) {
    if (std::string other = make_small_file(seed); other.size() < file.size()) file = other;
  }
  REQUIRE_EQ(get_load_error(file), "");
  std::size_t accepted = get_load_error(file + '\0').empty();
  for (std::size_t index = 0; index < file.size(); ++index) {
    accepted += get_load_error(std::string_view(file).substr(0, index)).empty();
    file[index] ^= 1 << index % 8;
    accepted += get_load_error(file).empty();
    file[index] ^= 1 << index % 8;
  }
  CHECK_EQ(accepted, 0);
}

TEST_CASE("a corrupt model with a valid checksum is rejected or harmless, in bounded memory") {
  std::mt19937 random(1);
  int accepted = 0, rejected = 0;
  for (int trial = 0; trial < 16; ++trial) {
    const storage::Archive valid_model = make_small_model(random);
    REQUIRE_UNARY(exercise_model(storage::serialize(valid_model)));
    for (int change = 0; change < 16; ++change) {
      storage::Archive archive = valid_model;
      if (change % 4) mutate(archive, random);
      std::string file = storage::serialize(archive);
      if (change % 4 == 0) file[random() % file.find("}}")] = "0129-[]\",e"[random() % 10];
      file = with_valid_checksum(file);
      reset_heap_peak();
      ++(exercise_model(file) ? accepted : rejected);
      CHECK_LT(reset_heap_peak() - get_heap_bytes(), 4'000'000 + 40 * std::int64_t(file.size()));
    }
  }
  CHECK_GT(accepted, 32);
  CHECK_GT(rejected, 32);
}

TEST_CASE("oversized declared sizes are rejected before allocation") {
  std::string many_tensors = make_tensor_entry("[0]");
  for (int index = 0; index < 20000; ++index)
    many_tensors += ",\"b" + std::to_string(index) + "\":{}";
  std::string long_header = make_header_only_file(make_tensor_entry("[0]"));
  long_header[5] = 1;
  std::mt19937 random(0);
  storage::Archive dilated = make_small_model(random);
  const std::int32_t huge_dilation = INT32_MAX;
  dilated.put("gate.dilations", {{1}, &huge_dilation});

  const std::pair<std::string, const char*> cases[] = {
      {make_header_only_file(make_tensor_entry("[50000000]")), "does not fill"},
      {make_header_only_file(make_tensor_entry("[50000000]", "200000000")), "outside the file"},
      {make_header_only_file(make_tensor_entry("[4294967296,4294967296]")),
       "larger than the limit"},
      {make_header_only_file(make_tensor_entry("[-1]")), "larger than the limit"},
      {make_header_only_file(make_tensor_entry("[1e300]")), "not a whole number"},
      {make_header_only_file(make_tensor_entry(std::string(100000, '['))), "nested too deeply"},
      {make_header_only_file(many_tensors), "too many tensors"},
      {make_header_only_file(make_tensor_entry("[0]"), "\\u001b[2J"), "'?[2J'"},
      {with_valid_checksum(long_header), "header is too long"},
      {storage::serialize(dilated), "beyond the limits"}};
  for (const auto& [file, expected_message] : cases) {
    reset_heap_peak();
    const std::string message = get_load_error(file);
    CHECK_LT(reset_heap_peak() - get_heap_bytes(), 4'000'000);
    CHECK_MESSAGE(message.find(expected_message) != message.npos, message);
  }
}

TEST_CASE("an invalid setting or tensor is reported with its key, value and valid range") {
  const storage::Archive valid_model = storage::parse(get_model("default").to_bytes(), "feedback");
  storage::Archive archive = valid_model;
  const std::int32_t neutral_label = 5;
  archive.put("population.resting", {{}, &neutral_label});
  CHECK_EQ(get_load_error(storage::serialize(archive)),
           "invalid model: population.resting must be from 0 to 2, got 5");
  archive = valid_model;
  archive.settings.insert(archive.settings.size() - 1, R"(,"threshold":1.5)");
  CHECK_EQ(get_load_error(storage::serialize(archive)),
           "invalid model: threshold must be from 0 to 1, got 1.5");
}

#ifndef _WIN32
/// Saves in a child process whose files are limited to 1000 bytes. Returns its wait status.
int save_with_size_limit(const Model& model, const fs::path& path, void (*on_overflow)(int)) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit file_size_limit{1000, 1000}, core_limit{0, 0};
    setrlimit(RLIMIT_FSIZE, &file_size_limit);
    setrlimit(RLIMIT_CORE, &core_limit);
    std::signal(SIGXFSZ, on_overflow);
    try {
      model.save(path);
    } catch (const Error&) {
      _exit(3);
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("a save that exceeds the file size limit or is killed leaves the old file intact") {
  const fs::path directory =
      fs::temp_directory_path() / ("yeanay-test-" + std::to_string(getpid()));
  fs::create_directory(directory);
  const fs::path path = directory / "model.yeanay";
  const Model old_model = Model::from_bytes(make_small_file(1)),
              new_model = Model::from_bytes(make_small_file(2));
  old_model.save(path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);

  CHECK_EQ(WEXITSTATUS(save_with_size_limit(new_model, path, SIG_IGN)), 3);
  CHECK_EQ(std::distance(fs::directory_iterator(directory), {}), 1);
  CHECK_EQ(WTERMSIG(save_with_size_limit(new_model, path, [](int) { raise(SIGKILL); })), SIGKILL);
  CHECK_UNARY(storage::read_file(path) == old_model.to_bytes());

  fs::create_symlink(path, directory / "link");
  new_model.save(directory / "link");
  CHECK_UNARY(storage::read_file(path) == new_model.to_bytes());
  CHECK_EQ(int(fs::status(path).permissions()), 0600);
  CHECK_THROWS_AS(new_model.save(directory), Error);
  CHECK_THROWS_AS(new_model.save(directory / "absent" / "model.yeanay"), Error);
  CHECK_THROWS_AS(Model::load(directory), Error);
  fs::remove_all(directory);
}
#endif

}  // namespace yeanay::testing::model_file
