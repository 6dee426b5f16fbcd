// The libFuzzer target. Every input gets a valid checksum, so that it reaches the rest of the
// parser.
#include "malformed_models.hpp"
#include "yeanay/error.hpp"

using namespace yeanay;

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

/// Mutates the raw bytes, the header's text, or one tensor, or generates a new model.
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  const unsigned strategy = random() % 32;
  if (strategy >= 24) return LLVMFuzzerMutate(data, size, capacity);
  const size_t header_end = std::string_view(data, size).find("}}");
  if (strategy >= 16 && header_end != std::string_view::npos && header_end > 64) {
    LLVMFuzzerMutate(data + 56 + random() % (header_end - 56), 2, 2);
    return size;
  }
  try {
    auto archive = strategy == 0
                       ? testing::make_small_model(random)
                       : storage::parse(testing::with_valid_checksum({data, size}), "feedback");
    if (strategy > 0) testing::mutate(archive, random);
    return storage::serialize(archive).copy(data, capacity);
  } catch (const Error&) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  testing::exercise_model(testing::with_valid_checksum({data, size}));
  return 0;
}
