// Prints each utterance as it ends:  arecord -t raw -f S16_LE -r 48000 -c 2 | listen 48000 2
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>
#include <yeanay/yeanay.hpp>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static void print_events(yeanay::Events events) {
  for (const yeanay::Event& event : events) {
    std::printf("%.4f %.4f %+.6f %s %s", event.start, event.end, event.score, event.label.c_str(),
                event.phrase.empty() ? "-" : event.phrase.c_str());
    if (event.description.has_transcript) std::printf("\t%s", event.transcript.c_str());
    std::putchar('\n');
    std::fflush(stdout);
  }
}

int main(int argc, char** argv) try {
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif
  if (argc < 3) {
    throw yeanay::Error("usage: listen RATE CHANNELS [MODEL|- [TRANSCRIBER]] < 16-bit samples");
  }
  const int rate = std::atoi(argv[1]), channels = std::atoi(argv[2]);
  const bool is_bundled = argc < 4 || std::strcmp(argv[3], "-") == 0;
  auto model = yeanay::Model::load(is_bundled ? YEANAY_MODEL : argv[3]);
  if (argc > 4) model = model.with_transcriber(yeanay::Transcriber::load(argv[4]));
  // Standard input can be faster than real time. An audio callback would use kRealTime.
  yeanay::Stream stream(model, rate, channels, yeanay::StreamMode::kBlocking);

  std::vector<std::int16_t> chunk(256 * channels);
  while (const auto frames = std::fread(chunk.data(), sizeof chunk[0] * channels, 256, stdin)) {
    print_events(stream.push(chunk.data(), frames));
  }
  print_events(stream.finish());
} catch (const yeanay::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
