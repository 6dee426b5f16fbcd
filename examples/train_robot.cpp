// Guide a robot (R) to G, past the holes (H): say "yes" or "no" after a move, or "stop".
//
//   arecord -q -t raw -f S16_LE -r 16000 -c 1 | train_robot -    # with a microphone
//   train_robot                                                  # with a synthetic trainer
#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>
#include <vector>
#include <yeanay/yeanay.hpp>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

namespace {

constexpr int kRate = 16000, kChunkSamples = kRate / 50, kStepSamples = 2 * kRate, kStepCount = 150;
constexpr int kWidth = 4, kCellCount = 16, kMoveCount = 4;
constexpr double kLearningRate = 0.5;
const std::string kGrid = ".....H.H...HH..G";
const char* const kMoveNames[kMoveCount] = {"left", "down", "right", "up"};

int find_next_cell(int cell, int move) {
  const int row = std::clamp(cell / kWidth + (move == 1) - (move == 3), 0, kWidth - 1);
  return row * kWidth + std::clamp(cell % kWidth + (move == 2) - (move == 0), 0, kWidth - 1);
}

/// Returns the audio of one step, in which a synthetic trainer answers the move after 0.3 to 0.8 s.
std::vector<std::int16_t> synthesize_answer(int cell, int move, std::mt19937& random) {
  constexpr int kGoalDistances[] = {6, 5, 4, 5, 5, 9, 3, 9, 4, 3, 2, 9, 9, 2, 1, 0};  // a hole is 9
  const bool is_good = kGoalDistances[find_next_cell(cell, move)] < kGoalDistances[cell];
  const std::string path =
      CLIP_DIRECTORY + std::string(is_good ? "/praise.pcm" : "/correction.pcm");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw yeanay::Error("cannot read " + path);
  std::vector<std::int16_t> samples(kStepSamples);
  const std::size_t start = 3 * kRate / 10 + random() % (kRate / 2);
  file.read(reinterpret_cast<char*>(&samples[start]), (samples.size() - start) * sizeof samples[0]);
  return samples;
}

void print_grid(int cell, int move) {
  std::string grid = kGrid;
  grid[cell] = 'R';
  std::printf("\n%s\n", kMoveNames[move]);
  for (int row = 0; row < kWidth; ++row) std::puts(grid.substr(row * kWidth, kWidth).c_str());
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif
  const bool has_microphone = argc > 1;
  if (argc > 2 || (has_microphone && argv[1] != std::string("-"))) {
    throw yeanay::Error("usage: train_robot [-]");
  }
  yeanay::Stream stream(yeanay::Model::load(YEANAY_MODEL), kRate);
  yeanay::CreditAssigner assigner;
  std::array<double, kCellCount * kMoveCount> predicted_rewards{};  // indexed by the action id
  std::mt19937 random(0);
  int cell = 0, goal_count = 0;
  bool is_running = true;

  for (int step = 0; step < kStepCount && is_running; ++step) {
    // The agent is greedy. The random start of the search breaks ties.
    const double* const rewards = &predicted_rewards[cell * kMoveCount];
    int move = random() % kMoveCount;
    for (int other = 0; other < kMoveCount; ++other) {
      if (rewards[other] > rewards[move]) move = other;
    }
    assigner.add_action(cell * kMoveCount + move, stream.time());
    auto samples = has_microphone ? std::vector<std::int16_t>(kStepSamples)
                                  : synthesize_answer(cell, move, random);
    cell = find_next_cell(cell, move);
    print_grid(cell, move);

    for (int offset = 0; offset < kStepSamples && is_running; offset += kChunkSamples) {
      std::int16_t* const chunk = &samples[offset];
      if (has_microphone) is_running = std::fread(chunk, sizeof *chunk * kChunkSamples, 1, stdin);
      for (const yeanay::Event& event : stream.push(chunk, kChunkSamples)) {
        if (event.is_stop) is_running = false;
        if (!event.reward) continue;
        for (const auto [id, weight] : assigner.assign_credit(event)) {
          predicted_rewards[id] += kLearningRate * weight * (event.reward - predicted_rewards[id]);
          std::printf("%+.2f for %s\n", weight * event.reward, kMoveNames[id % kMoveCount]);
        }
      }
    }
    goal_count += kGrid[cell] == 'G';
    if (kGrid[cell] != '.') cell = 0;
  }
  std::printf("The robot reached the goal %d times.\n", goal_count);
} catch (const yeanay::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
