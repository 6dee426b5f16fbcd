/* Prints each utterance as it ends:  arecord -t raw -f S16_LE -r 48000 -c 2 | listen_c 48000 2 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yeanay/yeanay.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

enum { kFrames = 256, kMaxChannels = 64 };

static void check_status(yeanay_status status) {
  if (status == YEANAY_OK) return;
  fprintf(stderr, "%s\n", yeanay_last_error());
  exit(1);
}

static void print_events(yeanay_events events) {
  for (size_t index = 0; index < events.count; ++index) {
    const yeanay_event* event = yeanay_events_at(events, index);
    const char* phrase = yeanay_event_phrase(event);
    const char* transcript = yeanay_event_transcript(event);
    printf("%.4f %.4f %+.6f %s %s", yeanay_event_start(event), yeanay_event_end(event),
           yeanay_event_score(event), yeanay_event_label(event), phrase ? phrase : "-");
    if (transcript) printf("\t%s", transcript);
    putchar('\n');
    fflush(stdout);
  }
}

/* `model_path` is "-" for the bundled model, and `transcriber_directory` may be null. */
static yeanay_model* load_model(const char* model_path, const char* transcriber_directory) {
  yeanay_model *base_model, *model;
  yeanay_transcriber* transcriber = NULL;
  check_status(yeanay_model_load(strcmp(model_path, "-") ? model_path : YEANAY_MODEL, &base_model));
  if (transcriber_directory) {
    check_status(yeanay_transcriber_load(transcriber_directory, &transcriber));
  }
  check_status(yeanay_model_with_transcriber(base_model, transcriber, &model));
  yeanay_transcriber_free(transcriber);
  yeanay_model_free(base_model);
  return model;
}

int main(int argc, char** argv) {
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif
  if (argc < 3) {
    fputs("usage: listen_c RATE CHANNELS [MODEL|- [TRANSCRIBER]] < 16-bit samples\n", stderr);
    return 1;
  }
  const int rate = atoi(argv[1]), channels = atoi(argv[2]);
  yeanay_model* model = load_model(argc > 3 ? argv[3] : "-", argc > 4 ? argv[4] : NULL);
  /* Standard input can be faster than real time. An audio callback would use YEANAY_REAL_TIME. */
  yeanay_stream* stream;
  check_status(yeanay_stream_new_with_mode(model, rate, channels, YEANAY_BLOCKING, &stream));

  int16_t chunk[kFrames * kMaxChannels];
  yeanay_events ended;
  for (size_t frames; (frames = fread(chunk, sizeof chunk[0] * channels, kFrames, stdin));) {
    check_status(yeanay_stream_push_int16(stream, chunk, frames, &ended));
    print_events(ended);
  }
  check_status(yeanay_stream_finish(stream, &ended));
  print_events(ended);

  yeanay_stream_free(stream);
  yeanay_model_free(model);
  return 0;
}
