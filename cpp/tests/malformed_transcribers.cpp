#include "malformed_transcribers.hpp"

#include <cmath>
#include <numeric>

#include "fixtures.hpp"
#include "whisper/network.hpp"

namespace yeanay::testing {
namespace {

/// Sets one element of `bytes`, or all of them, to one of `values`.
template <class T>
void overwrite_elements(std::string& bytes, std::mt19937& random, std::initializer_list<T> values) {
  const std::size_t count = bytes.size() / sizeof(T);
  if (count == 0) return;
  const T value = values.begin()[random() % values.size()];
  const bool is_single = random() % 2;
  const std::size_t first = is_single ? random() % count : 0, last = is_single ? first + 1 : count;
  for (std::size_t index = first; index < last; ++index) {
    std::memcpy(&bytes[index * sizeof(T)], &value, sizeof(T));
  }
}

}  // namespace

const TranscriberArchives& get_valid_transcriber() {
  const auto load_archive = [](const std::string& name, const char* kind) {
    return storage::parse(storage::read_file(get_fixture_path("transcriber") / name), kind);
  };
  static const TranscriberArchives archives{
      load_archive("weights.yeanay", whisper::Network::kWeightsKind),
      load_archive("padding.yeanay", whisper::Network::kPaddingKind)};
  return archives;
}

std::string mutate_settings(std::string settings, std::mt19937& random) {
  constexpr const char* kDigits = "0123456789";
  constexpr const char* kValues[] = {"-1",  "0",   "1",   "2",    "3",    "8",          "16",
                                     "64",  "128", "448", "607",  "608",  "1024",       "131072",
                                     "1.5", "[]",  "{}",  "\"\"", "null", "4294967297", "1,2,3,4"};
  std::vector<std::pair<std::size_t, std::size_t>> numbers;  // offset and length
  for (std::size_t start, end = 0;
       (start = settings.find_first_of(kDigits, end)) != settings.npos;) {
    end = settings.find_first_not_of(kDigits, start);
    numbers.emplace_back(start, end - start);
  }
  if (numbers.empty()) return settings;
  const auto [offset, length] = numbers[random() % numbers.size()];
  return settings.replace(offset, length, kValues[random() % std::size(kValues)]);
}

void mutate_tensor(TranscriberArchives& archives, std::mt19937& random) {
  using storage::Dtype;
  auto& tensors = (random() % 4 ? archives.weights : archives.padding).tensors;
  const auto selected = std::next(tensors.begin(), random() % tensors.size());
  storage::Shape shape = selected->second.shape();
  Dtype dtype = selected->second.dtype();
  std::string bytes(selected->second.bytes());
  switch (random() % 8) {
    case 0:
      tensors.erase(selected);
      return;
    case 1:
      dtype = Dtype(random() % (int(Dtype::kI8) + 1));
      break;
    case 2:
      shape.insert(shape.begin() + random() % (shape.size() + 1), 1);
      break;
    case 3:
      if (!shape.empty()) {
        std::int64_t& size = shape[random() % shape.size()];
        const std::int64_t sizes[] = {0, 1, size / 2, size + 1, size + size / 16 * 8};
        size = sizes[random() % std::size(sizes)];
      }
      break;
    default:
      if (dtype == Dtype::kF32) {
        overwrite_elements<float>(bytes, random,
                                  {0, -1, 1e-42f, 1e6, 3e38f, -3e38f, INFINITY, NAN});
      } else if (dtype == Dtype::kI32) {
        overwrite_elements<std::int32_t>(bytes, random, {-1, 0, 1, 1 << 20, INT32_MAX, INT32_MIN});
      } else {
        overwrite_elements<std::int8_t>(bytes, random, {-128, -1, 0, 27, 127});
      }
  }
  bytes.resize(
      std::accumulate(shape.begin(), shape.end(), storage::dtype_size(dtype), std::multiplies<>()));
  selected->second = storage::Tensor(dtype, shape, std::move(bytes));
}

bool exercise_transcriber(const TranscriberArchives& archives) try {
  const whisper::Network network(archives.weights, archives.padding);
  Samples sawtooth(1600);
  for (std::size_t index = 0; index < sawtooth.size(); ++index) {
    sawtooth[index] = (index % 80) * 0.01f - 0.4f;
  }
  whisper::Workspace workspace;
  network.transcribe(sawtooth, {"en", "Yes. No.", 2}, workspace);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace yeanay::testing
