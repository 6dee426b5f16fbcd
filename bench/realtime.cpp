// Measures the cost of a stream in an audio callback. bench/realtime.py builds and runs this.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <random>
#include <thread>

#include "kernels/kernels.hpp"
#include "soak.hpp"

using namespace yeanay;
using namespace yeanay::testing;

namespace {

double read_clock(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

void print_percentiles(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  for (const double quantile : {0.5, 0.99, 0.999, 1.0}) {
    std::printf(" %7.0f", 1e6 * seconds[std::size_t(quantile * (seconds.size() - 1))]);
  }
}

/// A paced stream sleeps between chunks, as a callback does, so its caches and core may be cold.
enum class Condition { kPlain, kPaced, kPlayback, kPlaybackAndLoss };

void time_pushes(const char* name, const Model& model, int rate, int push_count,
                 Condition condition = Condition::kPlain) {
  Samples samples = load_speech(rate);
  const Samples playback(samples.rbegin(), samples.rend());
  const bool has_playback = condition >= Condition::kPlayback;
  for (std::size_t index = 0; has_playback && index < samples.size(); ++index) {
    samples[(index + rate / 10) % samples.size()] += playback[index] / 2;
  }
  const std::size_t chunk_size = rate / 100;
  Stream stream(model, rate);
  if (has_playback) stream.enable_playback();
  std::vector<double> wall(push_count), cpu(push_count);
  for (int push = 0; push < push_count; ++push) {
    if (condition == Condition::kPaced) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const double cpu_start = read_clock(), wall_start = read_clock(CLOCK_MONOTONIC);
    const std::size_t offset = push * chunk_size % samples.size();
    if (condition == Condition::kPlaybackAndLoss && push % 40 >= 38) {
      stream.skip(chunk_size);
    } else {
      stream.push(&samples[offset], has_playback ? &playback[offset] : nullptr, chunk_size);
    }
    wall[push] = read_clock(CLOCK_MONOTONIC) - wall_start;
    cpu[push] = read_clock() - cpu_start;
  }
  std::printf("  %-36s", name);
  print_percentiles(wall);
  std::printf("  |");
  print_percentiles(cpu);
  std::printf("\n");
}

/// Returns the seconds of audio processed per CPU second, with `count` streams interleaved on one
/// thread.
double measure_throughput(const Model& model, const Samples& samples, int rate, int count = 1) {
  std::vector<Stream> streams;
  for (int index = 0; index < count; ++index) streams.emplace_back(model, rate);
  const std::size_t chunk_size = rate / 100, push_count = std::max(60000 / count, 2000);
  const double start = read_clock();
  for (std::size_t push = 0; push < push_count; ++push) {
    for (int index = 0; index < count; ++index) {
      streams[index].push(&samples[(push + 37 * index) * chunk_size % samples.size()], chunk_size);
    }
  }
  return count * streams[0].time() / (read_clock() - start);
}

void print_throughput(const Model& model) {
  std::mt19937 random(0);
  Samples noise(10 * kRate);
  for (float& sample : noise) sample = std::normal_distribution<float>(0, 1e-3f)(random);
  Samples denormals = noise;
  for (float& sample : denormals) sample *= 1e-37f;
  std::printf("times real time on one core, in 10 ms chunks\n");
  const auto print_row = [](const char* name, double speed) {
    std::printf("  %-36s %7.0f\n", name, speed);
  };
  print_row("speech, 16 kHz", measure_throughput(model, load_speech(), kRate));
  print_row("speech, 48 kHz", measure_throughput(model, load_speech(48000), 48000));
  print_row("speech, 48 kHz, sum of 64 streams",
            measure_throughput(model, load_speech(48000), 48000, 64));
  print_row("faint noise, 16 kHz", measure_throughput(model, noise, kRate));
  print_row("digital silence, 16 kHz", measure_throughput(model, Samples(kRate), kRate));
  print_row("denormal noise, 16 kHz", measure_throughput(model, denormals, kRate));
}

void print_memory(const std::string& preset) {
  std::int64_t before = get_heap_bytes();
  const Model model = Model::load(get_fixture_path(preset + ".yeanay"));
  std::printf("heap in MB: model %.2f", (get_heap_bytes() - before) / 1e6);
  for (const int rate : {16000, 44100, 48000}) {
    Stream(model, 8000);  // the last resampling filter is cached; replace it with a small one
    before = get_heap_bytes();
    const Stream stream(model, rate);
    std::printf(", stream at %d Hz %.2f", rate, (get_heap_bytes() - before) / 1e6);
  }
  std::printf("\n");
}

void print_latency(const Model& model) {
  const Samples samples = load_speech(48000);
  Stream stream(model, 48000);
  double after_event = 0, after_voice = 0;
  Event last_event;
  push_chunks(stream, samples, 480, [&](const Event& event) {
    // The synthetic voice is the only sound above 0.003.
    std::size_t voiced = std::llround(stream.time() * 48000) - 1;
    while (voiced > 0 && std::abs(samples[voiced]) < 0.003f) --voiced;
    after_voice = std::max(after_voice, stream.time() - voiced / 48000.0);
    after_event = std::max(after_event, stream.time() - event.end);
    last_event = event;
  });
  std::printf("latest label: %.0f ms of audio after the event's end, %.0f ms after the voice's\n",
              1e3 * after_event, 1e3 * after_voice);
  const double start = read_clock();
  for (int lesson = 0; lesson < 100; ++lesson) stream.teach(last_event, "positive");
  std::printf("a lesson: %.2f ms\n", 10 * (read_clock() - start));
}

/// Returns true if the soak test had no faults.
bool report_soak_test(const char* name, const Model& model, const Samples& samples, double hours,
                      const char* speaker = "", const Samples& playback = {}) {
  const auto rounds = std::uint64_t(std::ceil(hours * 3600 * kRate / samples.size()));
  const SoakResult result = run_soak_test(model, samples, rounds, 0, speaker, playback);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf(
      "%s: %.0f samples, %.0f events, %.0f lessons, %.0f faults, times off by %.1e s, heap grew "
      "by %.0f bytes, peak resident %.0f MB, %.0f s of CPU\n",
      name, double(result.samples), double(result.events), double(result.lessons),
      double(result.fault_count), result.max_time_error, double(result.max_heap_growth),
      usage.ru_maxrss / 1e3, read_clock(CLOCK_PROCESS_CPUTIME_ID));
  return result.fault_count == 0;
}

/// Returns true if none of the soak tests had a fault.
bool run_soak_tests(double hours, const char* transcriber_directory) {
  const Model& model = get_model("default");
  const Samples words = load_samples("words.f32");
  Samples playback = load_speech(), microphone = words;
  playback.resize(words.size());
  for (std::size_t index = 0; index < words.size(); ++index) {
    microphone[(index + kRate / 10) % words.size()] += playback[index] / 2;
  }
  bool is_faultless = report_soak_test("tone", model, load_speech(), hours);
  is_faultless &= report_soak_test("an enrolled speaker's keywords", model, words, hours, "anna");
  is_faultless &= report_soak_test("the same with a transcriber and playback",
                                   model.with_transcriber(Transcriber::load(transcriber_directory)),
                                   microphone, hours, "anna", playback);
  return is_faultless;
}

}  // namespace

// Usage: yeanay_realtime [SOAK_HOURS TRANSCRIBER_DIRECTORY]
int main(int argc, char** argv) {
  if (argc == 3) return !run_soak_tests(std::atof(argv[1]), argv[2]);
  for (const char* preset : kPresets) {
    const Model& model = get_model(preset);
    std::printf("\n%s preset, %s kernels\n", preset, kernels::active().name);
    std::printf("push of 10 ms, in microseconds: median, 99%%, 99.9%%, worst; wall | CPU\n");
    time_pushes("speech, 16 kHz", model, kRate, 60000);
    time_pushes("speech, 48 kHz", model, 48000, 60000);
    time_pushes("with playback, 48 kHz", model, 48000, 60000, Condition::kPlayback);
    time_pushes("with playback and 5% loss, 48 kHz", model, 48000, 60000,
                Condition::kPlaybackAndLoss);
    time_pushes("longest utterances, 48 kHz", with_vad_always_on(model), 48000, 60000);
    time_pushes("longest utterances, 48 kHz, paced", with_vad_always_on(model), 48000, 3100,
                Condition::kPaced);
    print_throughput(model);
    print_memory(preset);
    print_latency(model);
  }
}
