#include <doctest/doctest.h>

#include <thread>

#include "listening/response_windows.hpp"

namespace yeanay::testing::response_windows {

using listening::ResponseWindows;

TEST_CASE("a window contains its start, and ends at its duration or the next window's start") {
  ResponseWindows windows;
  CHECK_FALSE(windows.find(0));
  CHECK_EQ(windows.open(1, 2), 1);
  CHECK_EQ(windows.open(5, 10), 2);
  CHECK_EQ(windows.open(6, 1), 3);
  const std::pair<double, std::uint64_t> cases[] = {{0.99, 0}, {1, 1}, {2.99, 1}, {3, 0}, {5, 2},
                                                    {5.99, 2}, {6, 3}, {7, 0},    {14, 0}};
  for (const auto& [time, expected_id] : cases)
    CHECK_EQ(windows.find(time).value_or(0), expected_id);
}

TEST_CASE("a window keeps its first reward") {
  ResponseWindows windows;
  for (const int reward : {1, -1}) {
    const std::uint64_t id = windows.open(0, 2);
    CHECK_FALSE(windows.get_outcome(id));
    CHECK_UNARY(windows.resolve(id, reward));
    CHECK_FALSE(windows.resolve(id, -reward));
    windows.expire(10);
    CHECK_UNARY(windows.get_outcome(id) == reward);
  }
}

TEST_CASE("a superseded window is pending until the audio before the next window is decided") {
  ResponseWindows windows;
  const std::uint64_t first_id = windows.open(0, 10), second_id = windows.open(2, 3);
  windows.expire(1.99);
  CHECK_FALSE(windows.get_outcome(first_id));
  windows.expire(2);
  CHECK_UNARY(windows.get_outcome(first_id) == 0);
  CHECK_FALSE(windows.resolve(first_id, 1));
  windows.expire(4.99);
  CHECK_FALSE(windows.get_outcome(second_id));
  windows.expire(5);
  CHECK_UNARY(windows.get_outcome(second_id) == 0);
}

TEST_CASE("a window of 0 seconds, an unknown id and an id beyond the history have the outcome 0") {
  ResponseWindows windows;
  for (const std::uint64_t id : {0, 1, 1000}) CHECK_UNARY(windows.get_outcome(id) == 0);
  CHECK_UNARY(windows.get_outcome(windows.open(0, 0)) == 0);
  const std::uint64_t oldest_id = windows.open(0, 1);
  windows.resolve(oldest_id, 1);
  for (std::uint64_t index = 1; index < ResponseWindows::kHistorySize; ++index)
    windows.open(index, 1);
  CHECK_UNARY(windows.get_outcome(oldest_id) == 1);
  const std::uint64_t latest_id = windows.open(300, 1);  // reuses the oldest window's slot
  CHECK_UNARY(windows.get_outcome(oldest_id) == 0);
  CHECK_FALSE(windows.resolve(oldest_id, -1));
  windows.expire(300);
  CHECK_UNARY(windows.get_outcome(latest_id - 1) == 0);
  CHECK_FALSE(windows.get_outcome(latest_id));
}

TEST_CASE("the longest window works across the wraparound of its 40-bit start time") {
  ResponseWindows windows;
  const double start = double(std::uint64_t(1) << 40) / 1000 - 1;
  const std::uint64_t id = windows.open(start, ResponseWindows::kMaxSeconds);
  CHECK_FALSE(windows.find(start - 1));
  CHECK_UNARY(windows.find(start + ResponseWindows::kMaxSeconds - 1) == id);
  CHECK_FALSE(windows.find(start + ResponseWindows::kMaxSeconds + 1));
}

TEST_CASE("threads that open windows concurrently get distinct ids" *
          doctest::test_suite("threads")) {
  constexpr std::uint64_t kWindowCount = 2000;
  ResponseWindows windows;
  std::atomic<std::uint64_t> id_sum{0};
  const auto open_windows = [&] {
    for (std::uint64_t index = 0; index < kWindowCount / 2; ++index) id_sum += windows.open(0, 1);
  };
  std::thread first(open_windows), second(open_windows);
  while (windows.get_latest_id() < kWindowCount) windows.expire(0);
  first.join();
  second.join();
  CHECK_EQ(id_sum.load(), kWindowCount * (kWindowCount + 1) / 2);
  windows.expire(2);
  CHECK_UNARY(windows.get_outcome(kWindowCount) == 0);
}

}  // namespace yeanay::testing::response_windows
