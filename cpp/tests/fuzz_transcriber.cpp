// The libFuzzer target for the transcriber. Its files are megabytes long, so an input describes a
// change to valid ones: a 4-byte seed for the mutations of tensors, followed by the JSON settings.
// fuzz_model.cpp covers the parser of the file format, which they share with models.
#include <cstring>

#include "malformed_transcribers.hpp"

using namespace yeanay::testing;

constexpr size_t kSeedBytes = sizeof(std::uint32_t);

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

/// Mutates the raw bytes or one setting, or restores valid settings with a new seed.
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  const unsigned strategy = size <= kSeedBytes ? 0 : random() % 3;
  if (strategy == 2) return LLVMFuzzerMutate(data, size, capacity);
  const std::string settings =
      strategy == 0 ? get_valid_transcriber().weights.settings
                    : mutate_settings({data + kSeedBytes, size - kSeedBytes}, random);
  return (std::string(reinterpret_cast<const char*>(&seed), kSeedBytes) + settings)
      .copy(data, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size < kSeedBytes) return 0;
  std::uint32_t seed;
  std::memcpy(&seed, data, kSeedBytes);
  std::mt19937 random(seed);
  TranscriberArchives archives = get_valid_transcriber();
  archives.weights.settings = archives.padding.settings = {data + kSeedBytes, size - kSeedBytes};
  for (unsigned count = random() % 3; count > 0; --count) mutate_tensor(archives, random);
  exercise_transcriber(archives);
  return 0;
}
