// Loads the files that fixtures.py wrote to the directory YEANAY_FIXTURES, and pushes audio to
// streams.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "storage/archive.hpp"
#include "storage/file.hpp"
#include "yeanay/yeanay.hpp"

namespace yeanay::testing {

using Samples = std::vector<float>;

inline constexpr int kRate = 16000;
inline constexpr const char* kPresets[] = {"default", "paper"};

inline std::filesystem::path get_fixture_path(const std::string& name) {
  const char* directory = std::getenv("YEANAY_FIXTURES");
  if (!directory)
    throw Error("set YEANAY_FIXTURES to the directory that cpp/tests/fixtures.py wrote");
  return std::filesystem::path(directory) / name;
}

inline const Model& get_model(const std::string& preset) {
  static std::map<std::string, Model> models;
  if (!models.count(preset))
    models.emplace(preset, Model::load(get_fixture_path(preset + ".yeanay")));
  return models.at(preset);
}

/// Returns the default model with a transcriber whose weights are random.
inline const Model& get_transcribing_model() {
  static const Model model =
      get_model("default").with_transcriber(Transcriber::load(get_fixture_path("transcriber")));
  return model;
}

inline Samples load_samples(const std::string& name) {
  const std::string bytes = storage::read_file(get_fixture_path(name));
  Samples stored(bytes.size() / sizeof(float));
  std::memcpy(stored.data(), bytes.data(), bytes.size());
  return stored;
}

/// "Good job!", then "No, not that one.", in 2.5 s each.
inline Samples load_phrases() {
  Samples samples = load_samples("words.f32");
  samples.resize(5 * kRate);
  return samples;
}

/// Returns utterances with pauses before, between and after them, linearly interpolated to `rate`.
inline Samples load_speech(int rate = kRate) {
  Samples stored = load_samples("speech.f32");
  if (rate == kRate) return stored;
  Samples samples(stored.size() * rate / kRate);
  stored.push_back(0);
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const std::size_t left_index = index * kRate / rate;
    const float weight = float(index * kRate % rate) / rate;
    samples[index] = (1 - weight) * stored[left_index] + weight * stored[left_index + 1];
  }
  return samples;
}

/// Returns `model` with a VAD that always detects speech, so that utterances reach the length
/// limit.
inline Model with_vad_always_on(const Model& model) {
  storage::Archive archive = storage::parse(model.to_bytes(), "feedback");
  for (const char* name :
       {"gate.opens", "gate.holds", "gate.confirms", "gate.suggests", "match.confirms"}) {
    archive.put_scalar(name, -1e8);
  }
  return Model::from_bytes(storage::serialize(archive));
}

/// Pushes mono samples in chunks of `chunk_size`, and calls sink(event) for each event.
template <class Sink>
void push_chunks(Stream& stream, const Samples& samples, std::size_t chunk_size, Sink&& sink) {
  for (std::size_t index = 0; index < samples.size(); index += chunk_size) {
    for (const Event& event :
         stream.push(&samples[index], std::min(chunk_size, samples.size() - index))) {
      sink(event);
    }
  }
}

inline std::vector<Event> push_chunks(Stream& stream, const Samples& samples,
                                      std::size_t chunk_size = 1600) {
  std::vector<Event> events;
  push_chunks(stream, samples, chunk_size, [&](const Event& event) { events.push_back(event); });
  return events;
}

}  // namespace yeanay::testing
