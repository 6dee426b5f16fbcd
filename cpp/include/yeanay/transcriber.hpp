/// @file
/// Speech to text with a Whisper checkpoint.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "yeanay/error.hpp"

namespace yeanay {

/// @cond
namespace whisper {
class Network;
struct DecodingOptions;
struct Hypothesis;
}  // namespace whisper
/// @endcond

/// Transcribes speech with a converted Whisper checkpoint. It is immutable: copies share the
/// memory-mapped weights, and any number of threads may use one.
class YEANAY_API Transcriber {
 public:
  /// The longest audio that transcribe() accepts, in seconds.
  static constexpr int kMaxSeconds = 3600;

  /// Opens a directory that `yeanay transcriber NAME -o DIRECTORY` wrote.
  /// @throws Error if a file is missing or corrupt.
  static Transcriber load(const std::filesystem::path& directory);

  /// The name of the checkpoint that it was converted from, such as "openai/whisper-tiny".
  const std::string& name() const;

  /// The absolute path of the directory that it was loaded from.
  const std::filesystem::path& directory() const;

  /// The language codes that the checkpoint supports, such as "en".
  std::vector<std::string> languages() const;

  /// Returns the words in `count` mono samples at `rate` Hz, as UTF-8. The text is empty if there
  /// is no speech. Audio longer than 30 s is split at pauses.
  /// @throws Error for an unsupported `rate` or `language`, or samples that are not finite.
  std::string transcribe(const float* samples, std::size_t count, int rate,
                         std::string_view language = "en") const;

  /// @cond
  // Internal. The samples are finite and at 16 kHz.
  whisper::Hypothesis recognize(const float* samples, std::size_t count,
                                const whisper::DecodingOptions& options) const;
  const whisper::Network& network() const;
  /// @endcond

 private:
  struct Shared;
  explicit Transcriber(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

}  // namespace yeanay
