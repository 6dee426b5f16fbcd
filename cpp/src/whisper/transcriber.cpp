#include "yeanay/transcriber.hpp"

#include <algorithm>
#include <mutex>

#include "signal/resampler.hpp"
#include "signal/samples.hpp"
#include "storage/file.hpp"
#include "whisper/network.hpp"

namespace yeanay {
namespace {

using namespace whisper;

/// The length of the first segment of long audio: up to the quietest 0.3 s between 15 and 28 s.
std::size_t find_split_point(std::span<const float> samples) {
  constexpr int kPauseHops = 30, kFirstHop = 1500, kLastHop = 2800;
  std::vector<double> energies(kLastHop + 1);  // cumulative, at each hop
  for (int hop = 0; hop < kLastHop; ++hop) {
    double energy = energies[hop];
    for (const float sample : samples.subspan(hop * kHopSamples, kHopSamples)) {
      energy += double(sample) * sample;
    }
    energies[hop + 1] = energy;
  }
  const auto get_energy = [&](int end) { return energies[end] - energies[end - kPauseHops]; };
  int quietest = kLastHop;
  for (int end = kLastHop; end >= kFirstHop; --end) {
    if (get_energy(end) < get_energy(quietest)) quietest = end;
  }
  return (quietest - kPauseHops / 2) * kHopSamples;
}

}  // namespace

struct Transcriber::Shared {
  explicit Shared(const std::filesystem::path& path)
      : network(storage::map_archive(path / "weights.yeanay", Network::kWeightsKind),
                storage::map_archive(path / "padding.yeanay", Network::kPaddingKind)),
        directory(std::filesystem::absolute(path)) {}

  /// Transcribes in a workspace from the pool, since new memory costs a tenth of a short call.
  Hypothesis transcribe(std::span<const float> samples, const DecodingOptions& options) {
    Workspace workspace;
    if (const std::lock_guard lock(mutex); !idle_workspaces.empty()) {
      workspace = std::move(idle_workspaces.back());
      idle_workspaces.pop_back();
    }
    Hypothesis hypothesis = network.transcribe(samples, options, workspace);
    const std::lock_guard lock(mutex);
    idle_workspaces.push_back(std::move(workspace));
    return hypothesis;
  }

  const Network network;
  const std::filesystem::path directory;
  std::mutex mutex;
  std::vector<Workspace> idle_workspaces;
};

Transcriber Transcriber::load(const std::filesystem::path& directory) try {
  std::error_code ignored;
  if (!std::filesystem::exists(directory / "weights.yeanay", ignored)) {
    throw Error("it has no weights.yeanay; write the directory with `yeanay transcriber`");
  }
  return Transcriber(std::make_shared<Shared>(directory));
} catch (const Error& error) {
  throw Error("cannot load the transcriber in " + storage::to_utf8(directory) + ": " +
              error.what());
}

const std::string& Transcriber::name() const { return shared_->network.config().name; }

const std::filesystem::path& Transcriber::directory() const { return shared_->directory; }

std::vector<std::string> Transcriber::languages() const {
  std::vector<std::string> codes;
  for (const auto& [code, prompt] : shared_->network.config().prompts) codes.push_back(code);
  return codes;
}

const whisper::Network& Transcriber::network() const { return shared_->network; }

whisper::Hypothesis Transcriber::recognize(const float* samples, std::size_t count,
                                           const DecodingOptions& options) const {
  std::span<const float> remaining(samples, count);
  if (count <= kMaxSamples) return shared_->transcribe(remaining, options);
  const bool has_spaces = options.language != "ja" && options.language != "zh";
  Hypothesis joined;
  while (!remaining.empty()) {
    const std::size_t length =
        remaining.size() > kMaxSamples ? find_split_point(remaining) : remaining.size();
    const Hypothesis segment = shared_->transcribe(remaining.first(length), options);
    remaining = remaining.subspan(length);
    if (segment.is_hallucination() || segment.text.empty()) continue;
    joined.text += (has_spaces && !joined.text.empty() ? " " : "") + segment.text;
    joined.tokens.insert(joined.tokens.end(), segment.tokens.begin(), segment.tokens.end());
    joined.is_truncated |= segment.is_truncated;
  }
  return joined;
}

std::string Transcriber::transcribe(const float* samples, std::size_t count, int rate,
                                    std::string_view language) const {
  signal::Resampler resampler(rate);
  if (count > std::size_t(kMaxSeconds) * rate) {
    throw Error("audio to transcribe must be at most " + std::to_string(kMaxSeconds) +
                " seconds long, got " + std::to_string(count / rate) + " or more");
  }
  if (!samples && count > 0) throw Error("samples must not be null");
  if (!signal::are_samples_valid(std::span(samples, count)))
    throw Error(signal::kInvalidSamplesMessage);
  std::vector<float> resampled;
  const auto append = [&](std::span<const float> chunk) {
    resampled.insert(resampled.end(), chunk.begin(), chunk.end());
  };
  resampler.push({samples, count}, append);
  resampler.finish(append);
  const Hypothesis hypothesis = recognize(resampled.data(), resampled.size(), {language});
  return hypothesis.is_hallucination() ? "" : hypothesis.text;
}

}  // namespace yeanay
