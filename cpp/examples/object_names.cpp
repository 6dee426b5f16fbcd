// A robot learns the names of three objects from a user's spoken feedback. The user is simulated by
// raw 16-bit mono recordings at 16 kHz, which are played in turn:
//
//   object_names PRAISE SCOLDING [PRAISE SCOLDING ...]
#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <vector>
#include <yeanay/yeanay.hpp>

namespace {

constexpr int kRate = 16000, kObjects = 3, kResponseSeconds = 3;
const char* const kNames[kObjects] = {"ball", "cup", "key"};

class Simulation {
 public:
  Simulation(char** recordings, int pair_count)
      : recordings_(recordings), pair_count_(pair_count) {}

  /// Mutes the stream while the robot speaks, then opens a response window.
  void play_robot_speech(const char* text) {
    std::printf("%5.1f s  %s?", stream.time(), text);
    stream.set_muted(true);
    process_audio(std::vector<std::int16_t>(kRate));
    stream.set_muted(false);
    stream.expect(kResponseSeconds);
  }

  void play_user_response(bool is_positive) {
    const char* path =
        recordings_[2 * (response_counts_[is_positive]++ % pair_count_) + !is_positive];
    std::ifstream file(path, std::ios::binary);
    if (!file) throw yeanay::Error(std::string("cannot read ") + path);
    std::vector<std::int16_t> samples(5 * kRate);  // a pause, the answer, then silence
    file.read(reinterpret_cast<char*>(&samples[kRate / 2]), 3 * kRate * sizeof samples[0]);
    process_audio(samples);
  }

  yeanay::Stream stream{yeanay::Model::load(YEANAY_MODEL), kRate};
  yeanay::EventQueue events;

 private:
  /// On a robot this is the audio callback, on a thread of its own.
  void process_audio(const std::vector<std::int16_t>& samples) {
    for (const yeanay::Event& event : stream.push(samples.data(), samples.size())) {
      events.push(event);
    }
  }

  char** recordings_;
  int pair_count_, response_counts_[2] = {};
};

/// The robot prompts for positive and negative feedback, so it knows the labels. After enrollment,
/// other speakers give no reward.
void enroll_user(Simulation& simulation) {
  for (const bool is_positive : {true, false, true, false}) {
    simulation.play_robot_speech(is_positive ? "Will you praise me" : "Will you scold me");
    simulation.play_user_response(is_positive);
    for (yeanay::Event event; simulation.events.pop(event);) {
      simulation.stream.teach(event, is_positive ? "positive" : "negative", yeanay::Rule::kRidge,
                              "owner");
    }
    std::printf("\n");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw yeanay::Error("usage: object_names PRAISE SCOLDING [PRAISE SCOLDING ...]");
  Simulation simulation(argv + 1, (argc - 1) / 2);
  enroll_user(simulation);

  std::array<std::array<float, kObjects>, kObjects>
      values{};  // values[object][name]: the mean reward
  const auto find_best_name = [&](int object) {
    return std::max_element(values[object].begin(), values[object].end()) - values[object].begin();
  };
  for (int trial = 0; trial < 5 * kObjects; ++trial) {
    const int object = trial % kObjects, guess = find_best_name(object);
    simulation.play_robot_speech(kNames[guess]);
    simulation.play_user_response(guess == object);
    // A real robot would continue while the outcome is pending; here the window has closed.
    const int reward = simulation.stream.outcome().value_or(0);
    values[object][guess] += 0.5f * (reward - values[object][guess]);
    std::printf("  object %d, reward %+d\n", object, reward);
  }
  for (int object = 0; object < kObjects; ++object) {
    std::printf("object %d is a %s\n", object, kNames[find_best_name(object)]);
  }
} catch (const yeanay::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
