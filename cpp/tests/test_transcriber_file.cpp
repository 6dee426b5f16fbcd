// Loading a transcriber from malformed files.
#include <doctest/doctest.h>

#include <fstream>

#include "fixtures.hpp"
#include "malformed_models.hpp"
#include "malformed_transcribers.hpp"
#include "probe.hpp"

namespace yeanay::testing::transcriber_file {

namespace fs = std::filesystem;

/// A temporary directory with a valid transcriber's files.
struct Directory {
  Directory() {
    fs::create_directory(path);
    write_archives(get_valid_transcriber());
  }
  ~Directory() { fs::remove_all(path); }

  void write_file(const char* name, const std::string& contents) const {
    std::ofstream(path / name, std::ios::binary) << contents;
  }

  void write_archives(const TranscriberArchives& archives) const {
    write_file("weights.yeanay", storage::serialize(archives.weights));
    write_file("padding.yeanay", storage::serialize(archives.padding));
  }

  /// Loads and uses the transcriber. Returns the message of the Error, or "" on success.
  std::string get_error() const try {
    const Samples samples(1600, 0.1f);
    Transcriber::load(path).transcribe(samples.data(), samples.size(), kRate);
    return "";
  } catch (const Error& error) {
    return error.what();
  }

  void check_error(const char* expected_message) const {
    const std::string message = get_error();
    CHECK_MESSAGE(message.find(expected_message) != message.npos, message);
  }

  const fs::path path =
      fs::temp_directory_path() / ("yeanay-transcriber-" + std::to_string(std::random_device()()));
};

TEST_CASE_FIXTURE(Directory, "a missing, truncated or mismatched transcriber file is reported") {
  REQUIRE_EQ(get_error(), "");
  TranscriberArchives archives = get_valid_transcriber();
  archives.padding.settings += ' ';
  write_archives(archives);
  check_error("different checkpoints");
  const std::string weights = storage::serialize(archives.weights);
  write_file("padding.yeanay", weights);
  check_error("expected 'whisper-padding'");
  write_file("padding.yeanay", weights.substr(0, weights.size() - 1));
  check_error("truncated or corrupt");
  fs::remove(path / "padding.yeanay");
  check_error("padding.yeanay");
  fs::remove(path / "weights.yeanay");
  check_error("it has no weights.yeanay");
}

TEST_CASE_FIXTURE(Directory, "a corrupt transcriber header with a valid checksum is rejected") {
  const std::string valid_file = storage::serialize(get_valid_transcriber().weights);
  const auto write_replaced = [&](const std::string& old_text, const std::string& new_text) {
    std::string file = valid_file;
    write_file("weights.yeanay",
               with_valid_checksum(file.replace(file.find(old_text), old_text.size(), new_text)));
  };
  write_replaced(R"("dtype":"F32")", R"("dtype":"I32")");
  check_error("has dtype I32, expected aligned F32");
  write_replaced(R"("shape":[1500,128])", R"("shape":[128,1500])");
  check_error("has shape");
  write_replaced(R"("shape":[1500,128])", R"("shape":[9500,128])");
  check_error("does not fill");
  write_replaced("encoder.positions", "encoder.positionz");
  check_error("is missing");
  write_replaced("mel_bands", "mel_bandz");
  check_error("lack a required key");
}

TEST_CASE(
    "a transcriber with mutated settings or tensors is rejected or harmless, in bounded memory") {
  REQUIRE_UNARY(exercise_transcriber(get_valid_transcriber()));
  std::mt19937 random(0);
  int accepted_count = 0, rejected_count = 0;
  for (int trial = 0; trial < 96; ++trial) {
    TranscriberArchives archives = get_valid_transcriber();
    if (trial % 2) {
      mutate_tensor(archives, random);
    } else {
      archives.weights.settings = archives.padding.settings =
          mutate_settings(archives.weights.settings, random);
    }
    reset_heap_peak();
    ++(exercise_transcriber(archives) ? accepted_count : rejected_count);
    CHECK_LT(reset_heap_peak() - get_heap_bytes(), 4'000'000);
  }
  CHECK_GT(accepted_count, 16);
  CHECK_GT(rejected_count, 16);
}

}  // namespace yeanay::testing::transcriber_file
