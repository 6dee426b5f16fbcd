// The real-time guarantees of the audio calls.
#include <doctest/doctest.h>

#ifdef __linux__
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "soak.hpp"

namespace yeanay::testing::realtime {

void check_no_calls(CallCounts calls) {
  CHECK_EQ(calls.allocations, 0);
  CHECK_EQ(calls.frees, 0);
  CHECK_EQ(calls.locks, 0);
}

Event detect_first_event(const Model& model) {
  const Samples samples = load_speech();
  return model.listen(samples.data(), 2 * kRate, kRate).at(0);
}

/// Pushes `samples`, and then empty chunks until `sink` has received `event_count` events.
template <class Sink>
void push_until_delivered(Stream& stream, const Samples& samples, std::size_t event_count,
                          Sink&& sink) {
  std::size_t delivered_count = 0;
  const auto deliver = [&](const Event& event) {
    ++delivered_count;
    sink(event);
  };
  push_chunks(stream, samples, 160, deliver);
  while (delivered_count < event_count) {
    for (const Event& event : stream.push(samples.data(), 0)) deliver(event);
  }
}

TEST_CASE("the probe counts the library's allocations, frees and locks") {
  Stream stream(get_model("default"), kRate);
  const CallCounts calls = calls_during([&] { stream.use(get_model("default").teach({})); });
  CHECK_GT(calls.allocations, 0);
  CHECK_GT(calls.frees, 0);
  CHECK_GT(calls.locks, 0);
}

TEST_CASE("the audio calls take no lock, and neither allocate nor free") {
  const Samples samples = load_speech(48000);
  const std::vector<std::int16_t> silence(48000);
  for (const char* preset : kPresets) {
    const Event lesson = detect_first_event(get_model(preset));
    for (const std::size_t chunk_size : {480, 48000}) {
      Stream stream(get_model(preset), 48000);
      stream.teach(lesson, preset == kPresets[0] ? std::string(kMaxLabelBytes, 'x') : "negative");
      EventQueue queue(16);
      int events = 0;
      check_no_calls(calls_during([&] {
        push_chunks(stream, samples, chunk_size,
                    [&](const Event& event) { events += queue.push(event); });
        stream.push(samples.data(), 48000);
        stream.skip(100);
        stream.push(silence.data(), chunk_size);
        stream.set_muted(true);
        stream.push(silence.data(), chunk_size);
        stream.finish();
      }));
      CHECK_GE(events, 4);
    }
  }
}

TEST_CASE("the audio calls are real-time safe with keywords, templates, speakers and responses") {
  const Samples samples = load_phrases();
  Model model = get_model("default");
  for (const Event& event : model.listen(samples.data(), samples.size(), kRate)) {
    const std::vector<Lesson> lessons(2, {event.description, "positive"});
    model = model.teach(lessons, Rule::kRidge, std::string(kMaxLabelBytes, 'x'));
  }
  Stream stream(model, kRate);
  EventQueue queue;
  check_no_calls(calls_during([&] {
    stream.expect(2);
    push_chunks(stream, samples, 160, [&](const Event& event) { queue.push(event); });
  }));
  Event event;
  REQUIRE(queue.pop(event));
  CHECK_EQ(event.speaker, model.speakers().at(0));
  CHECK_UNARY(stream.outcome() == 1);
}

/// Pushes speech with its playback, through losses, a gap and a mute. Returns the stop count.
int push_with_playback(Stream& stream, const Samples& samples, const Samples& playback) {
  int stop_count = 0;
  const std::size_t chunk_size = stream.rate() / 100;
  for (std::size_t index = 0; index < 200; ++index) {
    const std::size_t offset = index * chunk_size;
    const Events events = index % 25 == 24
                              ? stream.skip(chunk_size)
                              : stream.push(&samples[offset], &playback[offset], chunk_size);
    for (const Event& event : events) stop_count += event.is_stop;
  }
  stream.skip(stream.rate());
  stream.set_muted(true);
  stream.push(samples.data(), playback.data(), chunk_size);
  stream.finish();
  return stop_count;
}

TEST_CASE("the audio calls are real-time safe with playback, losses and an early stop") {
  const Model model = get_model("default").with_phrases({{"stop", {"good job"}}});
  const Samples samples = load_phrases(), playback = load_speech();
  Stream stream(model, kRate);
  stream.push_playback(playback.data(), kRate, 22050);
  stream.clear_playback();
  stream.push_playback(playback.data(), kRate, 44100);
  int stop_count = 0;
  check_no_calls(calls_during([&] { stop_count = push_with_playback(stream, samples, playback); }));
  CHECK_EQ(stop_count, 1);
}

TEST_CASE("the audio calls are real-time safe for the longest utterance, in under 3 MB") {
  const Samples one_second(kRate, 0.1f);
  for (const char* preset : kPresets) {
    const Model model = with_vad_always_on(get_model(preset));
    Stream(model, 8000);  // the last resampling filter is cached; replace it with a small one
    const std::int64_t before = get_heap_bytes();
    {
      Stream largest_stream(model, 191999, 64);  // the rate with the largest filter
      largest_stream.use(model);
      CHECK_LT(get_heap_bytes() - before, 3'000'000);
    }
    Stream stream(model, kRate);
    double longest = 0;
    check_no_calls(calls_during([&] {
      for (int seconds = 0; seconds < 21; ++seconds) {
        push_chunks(stream, one_second, kRate,
                    [&](const Event& event) { longest = event.end - event.start; });
      }
    }));
    CHECK_EQ(longest, doctest::Approx(10));
  }
}

#ifdef __linux__
/// Runs `function` in a child process, and returns its exit status: 0, or 1 if it made a system
/// call. `set_up` runs in the child first, and threads that it starts may make system calls.
template <class Function>
int run_without_system_calls(Function&& function, const std::function<void()>& set_up = [] {}) {
  const pid_t child = fork();
  if (child == 0) {
    set_up();
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)};
    const sock_fprog filter{std::size(rules), rules};
    std::signal(SIGSYS, [](int) { syscall(SYS_exit_group, 1); });
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) {
      _exit(2);
    }
    function();
    syscall(SYS_exit_group, 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// An emulator or a sanitizer makes system calls of its own.
TEST_CASE("the audio calls make no system call" * doctest::test_suite("bare")) {
  REQUIRE_EQ(run_without_system_calls([] { getppid(); }), 1);
  const Samples samples = load_speech(48000);
  for (const char* preset : kPresets) {
    Stream stream(get_model(preset), 48000);
    stream.use(get_model(preset));
    const auto process_audio = [&] {
      push_chunks(stream, samples, 480, [](const Event&) {});
      stream.finish();
    };
    CHECK_EQ(run_without_system_calls(process_audio), 0);
  }
}

TEST_CASE("the audio calls make no system call with playback" * doctest::test_suite("bare")) {
  const Samples playback = load_speech(48000);
  Samples samples(4800);
  samples.insert(samples.end(), playback.begin(), playback.end());
  Stream stream(get_model("default"), 48000);
  stream.enable_playback();
  CHECK_EQ(run_without_system_calls([&] { push_with_playback(stream, samples, playback); }), 0);
}

TEST_CASE("push makes no system call with a transcriber" * doctest::test_suite("bare")) {
  const Samples samples = load_phrases();
  const Model& model = get_transcribing_model();
  std::optional<Stream> stream;
  const auto process_audio = [&] {
    push_until_delivered(*stream, samples, 2, [](const Event& event) {
      if (event.transcript.empty()) _exit(3);
    });
  };
  CHECK_EQ(run_without_system_calls(process_audio, [&] { stream.emplace(model, kRate); }), 0);
}
#endif

TEST_CASE("a short soak across 2^32 samples keeps its memory, times and weights") {
  const std::uint64_t rounds = 6, origin = (std::uint64_t(1) << 32) - 4 * load_speech().size();
  for (const SoakResult& result :
       {run_soak_test(get_model("default"), load_speech(), rounds, origin),
        run_soak_test(get_model("default"), load_samples("words.f32"), rounds, origin, "anna"),
        run_soak_test(get_model("paper"), load_speech(), rounds, origin)}) {
    CHECK_GE(result.events, 4 * rounds);
    CHECK_EQ(result.lessons, rounds);
    CHECK_EQ(result.fault_count, 0);
    CHECK_LT(result.max_time_error, 1e-9);
    CHECK_LT(result.max_heap_growth, 16384);  // the allocator's rounding
  }
}

TEST_CASE("a full queue rejects a push, and events are popped in order") {
  EventQueue queue(2);
  Event event;
  for (event.start = 0; event.start < 3; ++event.start) {
    CHECK_EQ(queue.push(event), event.start < 2);
  }
  for (const double start : {0, 1}) CHECK_UNARY(queue.pop(event) && event.start == start);
  CHECK_FALSE(queue.pop(event));
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("one model serves many threads") {
  const Model& model = get_model("default");
  const Event expected_event = detect_first_event(model);
  const float expected_score =
      model.teach(expected_event, "negative").classify(expected_event).score;
  std::atomic<int> match_count{0};
  std::vector<std::thread> threads;
  for (int index = 0; index < 4; ++index) {
    threads.emplace_back([&] {
      const Event event = detect_first_event(model);
      match_count += event.score == expected_event.score &&
                     model.teach(event, "negative").classify(event).score == expected_score;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK_EQ(match_count.load(), 4);
}

TEST_CASE("a control thread teaches, swaps models and mutes while the audio thread pushes") {
  const Model &model = get_model("default"), &other = get_model("paper");
  const Samples samples = load_speech();
  Stream stream(model, kRate);
  EventQueue queue;
  std::atomic<bool> is_done{false};
  CallCounts calls{};
  std::thread audio([&] {
    calls = calls_during([&] {
      while (!is_done) {
        push_chunks(stream, samples, 160, [&](const Event& event) { queue.push(event); });
      }
    });
  });
  Event event;
  const std::uint64_t compatible_source = detect_first_event(model).description.source;
  for (int event_count = 0; event_count < 12; std::this_thread::yield()) {
    if (!stream.speaking()) stream.set_threshold(stream.threshold());
    if (!queue.pop(event)) continue;
    stream.use(model);
    if (event.description.source == compatible_source) stream.teach(event, "positive");
    if (++event_count % 3 == 0) stream.use(other);
    stream.set_muted(event_count % 4 == 0);
    stream.set_muted(false);
    CHECK_LE(event.end, stream.time());
  }
  is_done = true;
  audio.join();
  check_no_calls(calls);
}

TEST_CASE("playback that races with the audio thread takes effect at the time that is returned") {
  constexpr int kChunkSize = 16, kCallCount = 300;
  const Samples silence(kRate);
  // Returns the time at which a call took effect. The last one leaves playback in the queue.
  const auto make_call = [&](Stream& stream, int index) {
    if (index % 50 == 25) return stream.clear_playback();
    return stream.push_playback(silence.data(), index + 1 == kCallCount ? kRate : 40, kRate);
  };
  Stream stream(get_model("paper"), kRate);
  std::vector<double> times;
  std::atomic<int> call_count{0}, push_count{0};
  std::thread player([&] {
    for (; call_count < kCallCount; ++call_count) {
      while (push_count < call_count) std::this_thread::yield();
      times.push_back(make_call(stream, call_count));
    }
  });
  check_no_calls(calls_during([&] {
    for (; push_count < kCallCount + 20; ++push_count) {
      while (call_count < kCallCount && call_count + 2 < push_count) std::this_thread::yield();
      stream.push(silence.data(), kChunkSize);
    }
  }));
  player.join();

  Stream replay(get_model("paper"), kRate);
  const auto push_until = [&](double time) {
    replay.push(silence.data(), std::lround((time - replay.time()) * kRate));
  };
  for (int index = 0; index < kCallCount; ++index) {
    push_until(times[index]);
    make_call(replay, index);
  }
  push_until(stream.time());
  CHECK_EQ(replay.queued_playback_seconds(), stream.queued_playback_seconds());
}

TEST_CASE("an early stop does not wait for the transcriber") {
  const Samples samples = load_phrases();
  Stream stream(get_transcribing_model().with_phrases({{"stop", {"good job"}}}), kRate);
  int stop_count = 0;
  for (std::size_t offset = 0; offset < 2 * kRate && stop_count == 0; offset += 160) {
    for (const Event& event : stream.push(&samples[offset], 160)) stop_count += event.is_stop;
  }
  CHECK_EQ(stop_count, 1);
  const Events remaining = stream.finish();
  REQUIRE_EQ(remaining.size(), 1);
  CHECK_UNARY(remaining[0].description.has_transcript && !remaining[0].is_stop);
}

TEST_CASE("a real-time stream gives the blocking stream's events without a lock or allocation") {
  const Samples samples = load_phrases();
  const Model& model = get_transcribing_model();
  const auto expected_events = model.listen(samples.data(), samples.size(), kRate);
  REQUIRE_EQ(expected_events.size(), 2);
  Stream stream(model, kRate);
  EventQueue queue;
  check_no_calls(calls_during([&] {
    push_until_delivered(stream, samples, 2, [&](const Event& event) { queue.push(event); });
  }));
  for (Event event; const Event& expected : expected_events) {
    REQUIRE(queue.pop(event));
    CHECK_FALSE(event.transcript.empty());
    CHECK_EQ(event.transcript, expected.transcript);
    CHECK_EQ(event.start, expected.start);
    CHECK_EQ(event.score, expected.score);
  }
  CHECK_EQ(stream.overload_count(), 0);
}

TEST_CASE("an overloaded stream delivers every event in order, and counts missing transcripts") {
  const Samples samples = load_speech();
  const auto transcribed = get_transcribing_model().listen(samples.data(), samples.size(), kRate);
  const auto fallbacks = get_model("default").listen(samples.data(), samples.size(), kRate);
  REQUIRE_GT(transcribed.size(), 4);
  // One push ends more utterances than the worker has slots, whatever the worker's speed.
  Stream stream(get_transcribing_model(), kRate);
  std::vector<Event> events = push_chunks(stream, samples, samples.size());
  for (const Event& event : stream.finish()) events.push_back(event);
  REQUIRE_EQ(events.size(), transcribed.size());
  std::uint64_t fallback_count = 0;
  for (std::size_t index = 0; index < events.size(); ++index) {
    const bool has_transcript = events[index].description.has_transcript;
    const Event& expected = (has_transcript ? transcribed : fallbacks).at(index);
    CHECK_EQ(events[index].start, expected.start);
    CHECK_EQ(events[index].transcript, expected.transcript);
    CHECK_EQ(events[index].score, expected.score);
    fallback_count += !has_transcript;
  }
  CHECK_GT(fallback_count, 0);
  CHECK_EQ(stream.overload_count(), fallback_count);
}

TEST_CASE(
    "a control thread swaps the transcriber and opens windows while the audio thread pushes") {
  const Model &transcribing_model = get_transcribing_model(), &plain_model = get_model("default");
  const Samples samples = load_phrases();
  Stream stream(plain_model, kRate);  // the control thread starts the worker
  EventQueue queue;
  std::atomic<bool> is_done{false};
  CallCounts calls{};
  std::thread audio([&] {
    calls = calls_during([&] {
      // Without waiting for its events, this thread would overload a worker that is slower.
      while (!is_done) {
        push_until_delivered(stream, samples, 2, [&](const Event& event) { queue.push(event); });
      }
    });
  });
  Event event;
  double previous_end = 0;
  for (int event_count = 0, transcript_count = 0; transcript_count < 8; std::this_thread::yield()) {
    if (!queue.pop(event)) continue;
    CHECK_LT(previous_end, event.end);
    previous_end = event.end;
    transcript_count += event.description.has_transcript;
    // A new copy, so that the audio thread or the worker holds its last reference.
    stream.use(++event_count % 4 ? transcribing_model.teach({}) : plain_model);
    stream.outcome(stream.expect(1));
  }
  is_done = true;
  audio.join();
  check_no_calls(calls);
}

TEST_CASE("a second thread that pushes gets an error") {
  Stream stream(get_model("default"), kRate);
  const Samples one_second(kRate);
  std::atomic<int> accepted{0}, rejected{0};
  const auto push = [&] {
    while (rejected == 0 && accepted < 10000) {
      try {
        stream.push(one_second.data(), one_second.size());
        ++accepted;
      } catch (const Error&) {
        ++rejected;
      }
    }
  };
  std::thread second_thread(push);
  push();
  second_thread.join();
  CHECK_GT(rejected.load(), 0);
  CHECK_EQ(stream.time(), double(accepted));
}

TEST_SUITE_END();

}  // namespace yeanay::testing::realtime
