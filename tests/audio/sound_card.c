// An ALSA device that behaves as a sound card does: it plays the int16 samples of the file
// $SOUND_CARD by the clock, whether or not they are read, and overruns if they are not.
#define PIC
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <sys/timerfd.h>

enum { kRate = 44100, kFrameBytes = 2 * CHANNELS };

static int recording;
static long switched_on, started;  // in frames

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kRate + time.tv_nsec * kRate / 1000000000;
}

static int start(snd_pcm_ioplug_t* io) {
  started = now();
  if (!switched_on) switched_on = started;
  const struct itimerspec ticks = {{0, 5000000}, {0, 5000000}};
  return timerfd_settime(io->poll_fd, 0, &ticks, NULL);
}

static int stop(snd_pcm_ioplug_t* io) { return 0; }

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t* io) {
  if (io->state != SND_PCM_STATE_RUNNING) return io->hw_ptr % io->buffer_size;
  const long recorded = now() - started;
  return recorded - (long)io->appl_ptr >= (long)io->buffer_size ? -EPIPE
                                                                : recorded % (long)io->buffer_size;
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t* io, const snd_pcm_channel_area_t* areas,
                                  snd_pcm_uframes_t offset, snd_pcm_uframes_t frames) {
  void* samples = memset((char*)areas->addr + kFrameBytes * offset, 0, kFrameBytes * frames);
  const long position = started - switched_on + io->appl_ptr;
  if (pread(recording, samples, kFrameBytes * frames, kFrameBytes * position) < 0) return -errno;
  return frames;
}

static int poll_revents(snd_pcm_ioplug_t* io, struct pollfd* polled, unsigned count,
                        unsigned short* events) {
  uint64_t ticks;
  *events = read(io->poll_fd, &ticks, sizeof ticks) > 0 ? POLLIN : 0;
  if (snd_pcm_avail_update(io->pcm) < 0) *events = POLLERR;
  return 0;
}

SND_PCM_PLUGIN_DEFINE_FUNC(card) {
  static const snd_pcm_ioplug_callback_t callbacks = {.start = start,
                                                      .stop = stop,
                                                      .pointer = pointer,
                                                      .transfer = transfer,
                                                      .poll_revents = poll_revents};
  static const unsigned access = SND_PCM_ACCESS_MMAP_INTERLEAVED, format = SND_PCM_FORMAT_S16;
  if (stream != SND_PCM_STREAM_CAPTURE) return -ENOENT;
  recording = open(getenv("SOUND_CARD"), O_RDONLY);
  snd_pcm_ioplug_t* io = calloc(1, sizeof *io);
  *io = (snd_pcm_ioplug_t){.version = SND_PCM_IOPLUG_VERSION,
                           .name = "card",
                           .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK),
                           .poll_events = POLLIN,
                           .callback = &callbacks};
  const int error = snd_pcm_ioplug_create(io, name, stream, mode);
  if (error) return error;
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 1, &access);
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, CHANNELS, CHANNELS);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_RATE, kRate, kRate);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 64 * kFrameBytes,
                                  4096 * kFrameBytes);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 16);
  *pcmp = io->pcm;
  return 0;
}
SND_PCM_PLUGIN_SYMBOL(card)
