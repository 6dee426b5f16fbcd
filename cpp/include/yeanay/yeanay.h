/// @file
/// The C interface: the classes of yeanay.hpp as opaque handles, with the same threading rules.
///
/// A function that can fail returns a yeanay_status, which is YEANAY_OK on success. It rejects null
/// pointers with YEANAY_REFUSED, and on failure sets its output handle to null or its output events
/// to empty. All other functions require a valid handle, except that the free functions accept
/// null. All strings and paths are UTF-8.
///
/// The audio calls are yeanay_stream_push_float() and yeanay_stream_push_int16(), with or without
/// playback, yeanay_stream_skip() and yeanay_stream_finish(). Only one thread at a time may make
/// them on a stream. For chunks of up to one second they do not lock, perform I/O, allocate or
/// free, unless they fail. With a transcriber, that holds for the calls other than
/// yeanay_stream_finish(), in YEANAY_REAL_TIME mode. The other stream functions may be called from
/// any thread, and never block unless their documentation says so.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "yeanay/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/// An immutable model, which any number of threads may use. See yeanay::Model.
typedef struct yeanay_model yeanay_model;
/// An immutable speech recogniser, which any number of threads may use. See yeanay::Transcriber.
typedef struct yeanay_transcriber yeanay_transcriber;
/// The state of one audio source. See yeanay::Stream.
typedef struct yeanay_stream yeanay_stream;
/// One classified utterance. See yeanay::Event.
typedef struct yeanay_event yeanay_event;

/// The result of a function that can fail.
typedef enum yeanay_status {
  /// Success.
  YEANAY_OK = 0,
  /// An invalid argument, invalid audio, or a file that cannot be read or written.
  YEANAY_REFUSED = 1,
  /// An allocation failed.
  YEANAY_OUT_OF_MEMORY = 2,
  /// An unexpected failure inside the library.
  YEANAY_INTERNAL_ERROR = 3
} yeanay_status;

/// Returns the message of the calling thread's latest failure. It is valid until that thread's next
/// failure.
YEANAY_API const char* yeanay_last_error(void);
/// Returns the library's version, as "major.minor.patch".
YEANAY_API const char* yeanay_version(void);

/// Loads a transcriber.
/// @param directory A directory that `yeanay transcriber NAME -o DIRECTORY` wrote.
/// @param[out] transcriber Receives a new transcriber, to be freed with yeanay_transcriber_free().
/// @return YEANAY_REFUSED if a file is missing or corrupt.
YEANAY_API yeanay_status yeanay_transcriber_load(const char* directory,
                                                 yeanay_transcriber** transcriber);
/// Frees `transcriber`, which may be null. Models that use it keep their own reference.
YEANAY_API void yeanay_transcriber_free(yeanay_transcriber* transcriber);
/// Returns the name of the checkpoint. The string is valid until `transcriber` is freed.
YEANAY_API const char* yeanay_transcriber_name(const yeanay_transcriber* transcriber);
/// Returns the number of languages that `transcriber` supports.
YEANAY_API size_t yeanay_transcriber_language_count(const yeanay_transcriber* transcriber);
/// Returns the language code at `index`, or null if `index` is out of range. The string is valid
/// until `transcriber` is freed.
YEANAY_API const char* yeanay_transcriber_language(const yeanay_transcriber* transcriber,
                                                   size_t index);
/// Transcribes up to an hour of audio.
/// @param transcriber The transcriber.
/// @param samples Mono samples, with full scale at 1.
/// @param count The number of samples.
/// @param rate The sample rate in Hz, from 8000 to 192000.
/// @param language The code of the spoken language, such as "en".
/// @param[out] text Receives the words, or an empty string if there is no speech. It is to be freed
/// with yeanay_text_free().
/// @return YEANAY_REFUSED if an argument is out of range, or a sample is not finite.
YEANAY_API yeanay_status yeanay_transcriber_transcribe(const yeanay_transcriber* transcriber,
                                                       const float* samples, size_t count, int rate,
                                                       const char* language, char** text);
/// Frees `text`, which must be from yeanay_transcriber_transcribe() or null.
YEANAY_API void yeanay_text_free(char* text);

/// Loads a model file.
/// @param path The file to read.
/// @param[out] model Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if the file cannot be read, or is not a valid model.
YEANAY_API yeanay_status yeanay_model_load(const char* path, yeanay_model** model);
/// Loads a model from memory.
/// @param bytes The contents of a model file. They are copied.
/// @param size The number of bytes.
/// @param[out] model Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if the bytes are not a valid model.
YEANAY_API yeanay_status yeanay_model_from_bytes(const void* bytes, size_t size,
                                                 yeanay_model** model);
/// Saves a model atomically: on failure, an existing file is unchanged.
/// @param model The model.
/// @param path The file to write.
/// @return YEANAY_REFUSED if the file cannot be written.
YEANAY_API yeanay_status yeanay_model_save(const yeanay_model* model, const char* path);
/// Frees `model`, which may be null.
YEANAY_API void yeanay_model_free(yeanay_model* model);

/// Returns the number of labels of `model`.
YEANAY_API size_t yeanay_model_label_count(const yeanay_model* model);
/// Returns the label at `index`, or null if `index` is out of range. The string is valid until
/// `model` is freed.
YEANAY_API const char* yeanay_model_label(const yeanay_model* model, size_t index);
/// Returns the number of lessons that `model` was taught, summed over all speakers.
YEANAY_API uint64_t yeanay_model_lessons(const yeanay_model* model);

/// A feedback phrase with its label.
typedef struct yeanay_phrase {
  /// The label that the phrase indicates.
  const char* label;
  /// English text, or any text followed by its IPA between slashes.
  const char* text;
} yeanay_phrase;

/// Returns the number of phrases that `model` detects.
YEANAY_API size_t yeanay_model_phrase_count(const yeanay_model* model);
/// Returns the phrase at `index`, or null pointers if `index` is out of range. The strings are
/// valid until `model` is freed.
YEANAY_API yeanay_phrase yeanay_model_phrase(const yeanay_model* model, size_t index);
/// Creates a copy of a model with its phrases replaced.
/// @param model The model.
/// @param phrases The new phrases.
/// @param count Their number, at most 256. With 0, the copy classifies by tone alone.
/// @param[out] result Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if a label or phrase is invalid, or phrases are given to a tone-only
/// model.
YEANAY_API yeanay_status yeanay_model_with_phrases(const yeanay_model* model,
                                                   const yeanay_phrase* phrases, size_t count,
                                                   yeanay_model** result);
/// Creates a copy of a model with its phrases replaced by a built-in list.
/// @param model The model.
/// @param language "en", "de", "es", "fr", "ja" or "zh". With a transcriber, any of its languages;
/// the others have no built-in phrases.
/// @param[out] result Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if the language is unknown, or the model is tone-only.
YEANAY_API yeanay_status yeanay_model_with_language(const yeanay_model* model, const char* language,
                                                    yeanay_model** result);
/// Returns the code of the model's language, or null for a tone-only model. The string is valid
/// until `model` is freed.
YEANAY_API const char* yeanay_model_language(const yeanay_model* model);

/// Creates a copy of a model that also transcribes each utterance, and classifies its text.
/// yeanay_model_save() does not store the transcriber.
/// @param model The model.
/// @param transcriber The transcriber, which the caller may then free. Null removes it.
/// @param[out] result Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if the model is tone-only, or the transcriber lacks its language.
YEANAY_API yeanay_status yeanay_model_with_transcriber(const yeanay_model* model,
                                                       const yeanay_transcriber* transcriber,
                                                       yeanay_model** result);
/// Returns true if `model` has a transcriber.
YEANAY_API bool yeanay_model_has_transcriber(const yeanay_model* model);
/// Classifies words from another speech recogniser. It needs no transcriber.
/// @param model The model.
/// @param text One utterance in the model's language, of at most 4095 bytes.
/// @param[out] event An event from yeanay_event_new(), which receives the result. It has no times,
/// tone or speaker, and its reward ignores who is enrolled.
/// @return YEANAY_REFUSED if the text is too long, or the model has no phrases.
YEANAY_API yeanay_status yeanay_model_classify_text(const yeanay_model* model, const char* text,
                                                    yeanay_event* event);

/// Returns the number of speakers enrolled in `model`.
YEANAY_API size_t yeanay_model_speaker_count(const yeanay_model* model);
/// Returns the name of the enrolled speaker at `index`, or null if `index` is out of range. The
/// string is valid until `model` is freed.
YEANAY_API const char* yeanay_model_speaker(const yeanay_model* model, size_t index);
/// Creates a copy of a model without an enrolled speaker and all of their data.
/// @param model The model.
/// @param speaker The speaker's name.
/// @param[out] result Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if no speaker of that name is enrolled.
YEANAY_API yeanay_status yeanay_model_forget(const yeanay_model* model, const char* speaker,
                                             yeanay_model** result);

/// Classifies a clip of up to 10 minutes as a single utterance.
/// @param model The model.
/// @param samples Mono samples, with full scale at 1.
/// @param count The number of samples.
/// @param rate The sample rate in Hz, from 8000 to 192000.
/// @param[out] event An event from yeanay_event_new(), which receives the result.
/// @return YEANAY_REFUSED if an argument is out of range, or a sample is not finite.
YEANAY_API yeanay_status yeanay_model_classify(const yeanay_model* model, const float* samples,
                                               size_t count, int rate, yeanay_event* event);
/// Creates a copy of a model that is adapted to one labelled utterance. If speakers are enrolled,
/// the utterance must be from one of them.
/// @param model The model.
/// @param event The utterance.
/// @param label Its correct label. A new label is added to the model.
/// @param[out] result Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if the event has no speech or is from an incompatible model, or the label
/// or speaker is invalid.
YEANAY_API yeanay_status yeanay_model_teach(const yeanay_model* model, const yeanay_event* event,
                                            const char* label, yeanay_model** result);
/// Like yeanay_model_teach(), for a named speaker.
/// @param model The model.
/// @param event The utterance.
/// @param label Its correct label. A new label is added to the model.
/// @param speaker The name of the speaker, who is enrolled if new.
/// @param[out] result Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if the event has no speech or is from an incompatible model, or the label
/// or speaker is invalid.
YEANAY_API yeanay_status yeanay_model_teach_speaker(const yeanay_model* model,
                                                    const yeanay_event* event, const char* label,
                                                    const char* speaker, yeanay_model** result);
/// Returns a message if the latest lesson of `model` contradicts a phrase or an earlier lesson, and
/// otherwise null. For a stream, pass the result of yeanay_stream_model(). The string is valid
/// until `model` is freed.
YEANAY_API const char* yeanay_model_conflict(const yeanay_model* model);

/// The events that an audio call completed. They are valid until the stream's next audio call.
typedef struct yeanay_events {
  /// The first event. Use yeanay_events_at() to access the others.
  const yeanay_event* first;
  /// The number of events.
  size_t count;
} yeanay_events;

/// Returns the event at `index` in `events`, or null if `index` is out of range.
YEANAY_API const yeanay_event* yeanay_events_at(yeanay_events events, size_t index);

/// Creates an empty event, with enough capacity that copying any event of a stream into it does not
/// allocate.
/// @param[out] event Receives the event, to be freed with yeanay_event_free().
/// @return YEANAY_OUT_OF_MEMORY if the allocation fails.
YEANAY_API yeanay_status yeanay_event_new(yeanay_event** event);
/// Copies an event. The copy can be taught at any later time.
/// @param source The event to copy.
/// @param[out] destination An event from yeanay_event_new().
/// @return YEANAY_REFUSED if a pointer is null.
YEANAY_API yeanay_status yeanay_event_copy(const yeanay_event* source, yeanay_event* destination);
/// Frees `event`, which must be from yeanay_event_new() or null.
YEANAY_API void yeanay_event_free(yeanay_event* event);

/// Returns the start of the speech, in seconds on the stream's or clip's clock.
YEANAY_API double yeanay_event_start(const yeanay_event* event);
/// Returns the end of the speech, in seconds on the stream's or clip's clock.
YEANAY_API double yeanay_event_end(const yeanay_event* event);
/// Returns the most probable label if its confidence reaches the threshold, otherwise "unsure".
/// Returns "silence" for a clip without speech.
YEANAY_API const char* yeanay_event_label(const yeanay_event* event);
/// Returns the most probable label, before the threshold is applied.
YEANAY_API const char* yeanay_event_leaning(const yeanay_event* event);
/// Returns the probability of the most probable label. With the paper preset, it is that label's
/// mean network output.
YEANAY_API float yeanay_event_confidence(const yeanay_event* event);
/// Returns a score from -1 (negative) to +1 (positive), or NaN if the model lacks either label.
YEANAY_API float yeanay_event_score(const yeanay_event* event);
/// Returns the probability of `label`, or 0 if the model has no such label.
YEANAY_API float yeanay_event_probability(const yeanay_event* event, const char* label);
/// Returns the detected feedback phrase, or null.
YEANAY_API const char* yeanay_event_phrase(const yeanay_event* event);
/// Returns the words of the utterance, which are empty if none were found. Returns null without a
/// transcriber, or if the stream was overloaded.
YEANAY_API const char* yeanay_event_transcript(const yeanay_event* event);
/// Returns the score from the tone (prosody) alone, ignoring the words.
YEANAY_API float yeanay_event_tone(const yeanay_event* event);
/// Returns the name of the identified enrolled speaker, or null.
YEANAY_API const char* yeanay_event_speaker(const yeanay_event* event);
/// Returns +1 for the label "positive", -1 for "negative", and otherwise 0. Also returns 0 if the
/// model has enrolled speakers and none of them was identified.
YEANAY_API int yeanay_event_reward(const yeanay_event* event);
/// Returns true for the first non-zero reward in the response window that yeanay_stream_expect()
/// opened.
YEANAY_API bool yeanay_event_answer(const yeanay_event* event);
/// Returns true for a request to halt now, whoever spoke. At most one event of an utterance is a
/// stop. It is no safety-rated emergency stop.
YEANAY_API bool yeanay_event_is_stop(const yeanay_event* event);
/// Returns the evidence for a stop, from 0 to 1, which is compared with the stop threshold.
YEANAY_API float yeanay_event_stop_probability(const yeanay_event* event);
/// Returns false for an early stop: a stream's report of a stop whose utterance has not ended. It
/// has no reward and teaches nothing. The utterance's own event follows.
YEANAY_API bool yeanay_event_is_final(const yeanay_event* event);

/// How a stream runs its model's transcriber. Without a transcriber the modes are the same.
typedef enum yeanay_stream_mode {
  /// A worker thread transcribes, and a push never waits for it. An event comes with the first
  /// audio call after its transcript is ready. See yeanay_stream_overload_count().
  YEANAY_REAL_TIME = 0,
  /// The audio call that ends an utterance transcribes it, so the events do not depend on timing.
  /// Use it for audio that arrives faster than real time, such as a file.
  YEANAY_BLOCKING = 1
} yeanay_stream_mode;

/// Creates a stream in YEANAY_REAL_TIME mode, whose clock starts at 0.
/// @param model The model. The stream keeps a copy, so the caller may free it.
/// @param rate The sample rate in Hz, from 8000 to 192000.
/// @param channels The number of interleaved channels, from 1 to 64. They are averaged.
/// @param[out] stream Receives the stream, to be freed with yeanay_stream_free().
/// @return YEANAY_REFUSED if `rate` or `channels` is out of range.
YEANAY_API yeanay_status yeanay_stream_new(const yeanay_model* model, int rate, int channels,
                                           yeanay_stream** stream);
/// Like yeanay_stream_new(), with a choice of mode.
/// @param model The model. The stream keeps a copy, so the caller may free it.
/// @param rate The sample rate in Hz, from 8000 to 192000.
/// @param channels The number of interleaved channels, from 1 to 64. They are averaged.
/// @param mode How the transcriber runs, if the model has one.
/// @param[out] stream Receives the stream, to be freed with yeanay_stream_free().
/// @return YEANAY_REFUSED if `rate`, `channels` or `mode` is out of range.
YEANAY_API yeanay_status yeanay_stream_new_with_mode(const yeanay_model* model, int rate,
                                                     int channels, yeanay_stream_mode mode,
                                                     yeanay_stream** stream);
/// Frees `stream`, which may be null.
YEANAY_API void yeanay_stream_free(yeanay_stream* stream);

/// Processes a chunk of audio.
/// @param stream The stream.
/// @param samples Interleaved samples, with full scale at 1.
/// @param frames The number of samples per channel.
/// @param[out] ended Receives the events of the utterances that ended.
/// @return YEANAY_REFUSED if a sample is NaN, infinite or beyond 1e10. The chunk then counts as a
/// gap.
YEANAY_API yeanay_status yeanay_stream_push_float(yeanay_stream* stream, const float* samples,
                                                  size_t frames, yeanay_events* ended);
/// Processes a chunk of 16-bit audio.
/// @param stream The stream.
/// @param samples Interleaved samples.
/// @param frames The number of samples per channel.
/// @param[out] ended Receives the events of the utterances that ended.
/// @return YEANAY_REFUSED if another audio call is in progress.
YEANAY_API yeanay_status yeanay_stream_push_int16(yeanay_stream* stream, const int16_t* samples,
                                                  size_t frames, yeanay_events* ended);
/// Like yeanay_stream_push_float(), and cancels the echo of the robot's loudspeaker. The first
/// chunk with playback allocates, unless yeanay_stream_enable_playback() has been called.
/// @param stream The stream.
/// @param samples Interleaved samples, with full scale at 1.
/// @param playback The mono samples that the loudspeaker was sent meanwhile, or null for silence.
/// @param frames The number of samples per channel.
/// @param[out] ended Receives the events of the utterances that ended, and any early stop.
/// @return YEANAY_REFUSED if a sample of either signal is NaN, infinite or beyond 1e10.
YEANAY_API yeanay_status yeanay_stream_push_float_with_playback(yeanay_stream* stream,
                                                                const float* samples,
                                                                const float* playback,
                                                                size_t frames,
                                                                yeanay_events* ended);
/// Like yeanay_stream_push_float_with_playback(), for 16-bit audio.
/// @param stream The stream.
/// @param samples Interleaved samples.
/// @param playback Mono samples, or null for silence.
/// @param frames The number of samples per channel.
/// @param[out] ended Receives the events of the utterances that ended, and any early stop.
/// @return YEANAY_REFUSED if another audio call is in progress.
YEANAY_API yeanay_status yeanay_stream_push_int16_with_playback(yeanay_stream* stream,
                                                                const int16_t* samples,
                                                                const int16_t* playback,
                                                                size_t frames,
                                                                yeanay_events* ended);
/// Reports lost audio, and advances the clock. A loss of up to 0.2 s, over consecutive calls, is
/// concealed when the audio resumes. A longer one ends an open utterance.
/// @param stream The stream.
/// @param frames The number of lost samples per channel. 0 has no effect.
/// @param[out] ended Receives the events of the utterances that ended.
/// @return YEANAY_REFUSED if the clock would reach 2^63 frames.
YEANAY_API yeanay_status yeanay_stream_skip(yeanay_stream* stream, uint64_t frames,
                                            yeanay_events* ended);
/// Ends an open utterance, and waits for all pending transcripts. More audio may follow, and the
/// clock continues.
/// @param stream The stream.
/// @param[out] ended Receives the events of the utterances that ended.
/// @return YEANAY_REFUSED if another audio call is in progress.
YEANAY_API yeanay_status yeanay_stream_finish(yeanay_stream* stream, yeanay_events* ended);

/// Allocates the echo canceller, so that a push with playback does not have to. Do not call it from
/// the audio thread.
/// @param stream The stream.
/// @return YEANAY_OUT_OF_MEMORY if the allocation fails.
YEANAY_API yeanay_status yeanay_stream_enable_playback(yeanay_stream* stream);
/// Declares that one channel of the audio is the playback. The others are averaged. It allocates,
/// so do not call it from the audio thread.
/// @param stream The stream.
/// @param channel The channel, counted from 1, or 0 for none.
/// @return YEANAY_REFUSED if `channel` is out of range, or is the only channel.
YEANAY_API yeanay_status yeanay_stream_set_playback_channel(yeanay_stream* stream, int channel);
/// Queues audio that the loudspeaker is about to play, so that its echo is cancelled. It follows
/// the audio that is already queued, or else starts now. It allocates and may block, so do not call
/// it from the audio thread.
/// @param stream The stream.
/// @param samples Mono samples, with full scale at 1: a chunk, or a whole sentence.
/// @param count The number of samples.
/// @param rate Their sample rate in Hz, from 8000 to 192000.
/// @param[out] time Receives the stream's time at which the call took effect. It may be null.
/// @return YEANAY_REFUSED if `rate` or a sample is invalid, or the queue would exceed 600 seconds.
YEANAY_API yeanay_status yeanay_stream_push_playback_float(yeanay_stream* stream,
                                                           const float* samples, size_t count,
                                                           int rate, double* time);
/// Like yeanay_stream_push_playback_float(), for 16-bit audio.
/// @param stream The stream.
/// @param samples Mono samples.
/// @param count The number of samples.
/// @param rate Their sample rate in Hz, from 8000 to 192000.
/// @param[out] time Receives the stream's time at which the call took effect. It may be null.
/// @return YEANAY_REFUSED if `rate` is out of range, or the queue would exceed 600 seconds.
YEANAY_API yeanay_status yeanay_stream_push_playback_int16(yeanay_stream* stream,
                                                           const int16_t* samples, size_t count,
                                                           int rate, double* time);
/// Discards the queued playback, after the loudspeaker has been cut off. It allocates and may
/// block, so do not call it from the audio thread.
/// @param stream The stream.
/// @param[out] time Receives the stream's time at which the call took effect. It may be null.
/// @return YEANAY_REFUSED if `stream` is null.
YEANAY_API yeanay_status yeanay_stream_clear_playback(yeanay_stream* stream, double* time);
/// Returns the duration of the queued playback that `stream` has yet to reach.
YEANAY_API double yeanay_stream_queued_playback_seconds(const yeanay_stream* stream);

/// Returns the stream's clock: the seconds of audio pushed and skipped so far.
YEANAY_API double yeanay_stream_time(const yeanay_stream* stream);
/// Returns true during speech, from about 0.3 s after its onset.
YEANAY_API bool yeanay_stream_speaking(const yeanay_stream* stream);
/// Returns how many utterances were classified without a transcript, because four others were
/// waiting for the worker thread.
YEANAY_API uint64_t yeanay_stream_overload_count(const yeanay_stream* stream);
/// Returns true if `stream` is muted.
YEANAY_API bool yeanay_stream_muted(const yeanay_stream* stream);
/// Mutes or unmutes `stream`. A muted stream ends its open utterance at the next push, and ignores
/// audio. The clock continues.
YEANAY_API void yeanay_stream_set_muted(yeanay_stream* stream, bool muted);
/// Returns the mute tail in seconds.
YEANAY_API double yeanay_stream_mute_tail(const yeanay_stream* stream);
/// Sets how long the robot's voice may remain audible after unmuting. An utterance that ends within
/// this time is dropped.
/// @param stream The stream.
/// @param seconds From 0 to 60. The default is 0.65.
/// @return YEANAY_REFUSED if `seconds` is out of range.
YEANAY_API yeanay_status yeanay_stream_set_mute_tail(yeanay_stream* stream, double seconds);
/// Opens a response window at the current time. The first non-zero reward that starts in the window
/// becomes its outcome. An earlier window ends now, but still receives an utterance that has
/// started in it.
/// @param stream The stream.
/// @param seconds The window's duration, from 0 to 3600.
/// @return YEANAY_REFUSED if `seconds` is out of range.
YEANAY_API yeanay_status yeanay_stream_expect(yeanay_stream* stream, double seconds);
/// Reads the outcome of the latest response window.
/// @param stream The stream.
/// @param[out] reward Receives +1 or -1, or 0 if there is no reward. It may be null.
/// @return False while the window is pending.
YEANAY_API bool yeanay_stream_outcome(const yeanay_stream* stream, int* reward);
/// Like yeanay_stream_expect(), and returns the window's id.
/// @param stream The stream.
/// @param seconds The window's duration, from 0 to 3600.
/// @param[out] window_id Receives the id, which counts from 1, or 0 on failure.
/// @return YEANAY_REFUSED if `seconds` is out of range.
YEANAY_API yeanay_status yeanay_stream_expect_window(yeanay_stream* stream, double seconds,
                                                     uint64_t* window_id);
/// Reads the outcome of one of the last 256 response windows.
/// @param stream The stream.
/// @param window_id An id from yeanay_stream_expect_window(). Any other value has the outcome 0.
/// @param[out] reward Receives +1 or -1, or 0 if there is no reward. It may be null.
/// @return False while the window is pending.
YEANAY_API bool yeanay_stream_window_outcome(const yeanay_stream* stream, uint64_t window_id,
                                             int* reward);
/// Overrides the confidence threshold, below which the label is "unsure".
/// @param stream The stream.
/// @param threshold From 0 to 1, or NAN to use the current model's threshold.
/// @return YEANAY_REFUSED if `threshold` is out of range.
YEANAY_API yeanay_status yeanay_stream_set_threshold(yeanay_stream* stream, float threshold);
/// Sets the value that an event's stop probability must exceed for a stop.
/// @param stream The stream.
/// @param threshold From 0 to 1, or NAN for the default of 0.5. With 1 there are no stops.
/// @return YEANAY_REFUSED if `threshold` is out of range.
YEANAY_API yeanay_status yeanay_stream_set_stop_threshold(yeanay_stream* stream, float threshold);
/// Returns the stop threshold of `stream`.
YEANAY_API float yeanay_stream_stop_threshold(const yeanay_stream* stream);
/// Selects whether `stream` reports a stop at once in an additional event, which is the default, or
/// in its utterance's event.
YEANAY_API void yeanay_stream_set_early_stop(yeanay_stream* stream, bool is_enabled);
/// Returns true if `stream` reports a stop before its utterance ends.
YEANAY_API bool yeanay_stream_early_stop(const yeanay_stream* stream);

/// Switches to another model from the next utterance on. It allocates and may block, so do not call
/// it from the audio thread.
/// @param stream The stream.
/// @param model The model. The stream keeps a copy.
/// @return YEANAY_REFUSED if a pointer is null.
YEANAY_API yeanay_status yeanay_stream_use(yeanay_stream* stream, const yeanay_model* model);
/// Adapts the stream's model as yeanay_model_teach() does, and switches to the result. It allocates
/// and may block, so do not call it from the audio thread.
/// @param stream The stream.
/// @param event The utterance.
/// @param label Its correct label. A new label is added to the model.
/// @return YEANAY_REFUSED if the event has no speech or is from an incompatible model, or the label
/// or speaker is invalid.
YEANAY_API yeanay_status yeanay_stream_teach(yeanay_stream* stream, const yeanay_event* event,
                                             const char* label);
/// Like yeanay_stream_teach(), for a named speaker. It allocates and may block.
/// @param stream The stream.
/// @param event The utterance.
/// @param label Its correct label. A new label is added to the model.
/// @param speaker The name of the speaker, who is enrolled if new.
/// @return YEANAY_REFUSED if the event has no speech or is from an incompatible model, or the label
/// or speaker is invalid.
YEANAY_API yeanay_status yeanay_stream_teach_speaker(yeanay_stream* stream,
                                                     const yeanay_event* event, const char* label,
                                                     const char* speaker);
/// Copies the stream's current model, including all lessons so far. It allocates and may block, so
/// do not call it from the audio thread.
/// @param stream The stream.
/// @param[out] model Receives a new model, to be freed with yeanay_model_free().
/// @return YEANAY_REFUSED if a pointer is null.
YEANAY_API yeanay_status yeanay_stream_model(const yeanay_stream* stream, yeanay_model** model);

/// Distributes delayed feedback over earlier actions. Only one thread at a time may use it. See
/// yeanay::CreditAssigner.
typedef struct yeanay_credit_assigner yeanay_credit_assigner;

/// One action's fraction of a reward.
typedef struct yeanay_credit {
  /// The id that was passed to yeanay_credit_assigner_add_action().
  uint64_t action_id;
  /// In (0, 1].
  double weight;
} yeanay_credit;

/// An array of credits, in the order of the actions' start times. It is valid until the assigner's
/// next yeanay_credit_assigner_assign().
typedef struct yeanay_credits {
  /// The first credit.
  const yeanay_credit* first;
  /// The number of credits. Their weights sum to 1, unless it is 0.
  size_t count;
} yeanay_credits;

/// Creates a credit assigner.
/// @param min_delay The minimum delay from an action to its feedback, in seconds, such as 0.2.
/// @param max_delay The maximum delay, above `min_delay` and at most 3600, such as 2.
/// @param capacity The number of stored actions, from 1 to 10,000,000, such as 4096.
/// @param[out] assigner Receives the assigner, to be freed with yeanay_credit_assigner_free().
/// @return YEANAY_REFUSED if an argument is out of range.
YEANAY_API yeanay_status yeanay_credit_assigner_new(double min_delay, double max_delay,
                                                    size_t capacity,
                                                    yeanay_credit_assigner** assigner);
/// Frees `assigner`, which may be null.
YEANAY_API void yeanay_credit_assigner_free(yeanay_credit_assigner* assigner);
/// Stores an action. If the history is full, the stored action that ended first is dropped.
/// @param assigner The assigner.
/// @param action_id Any number. It need not be unique.
/// @param time The start of the action, such as yeanay_stream_time().
/// @param end_time Equal to `time` for an instantaneous action, or INFINITY for one that lasts
/// until yeanay_credit_assigner_end_action().
/// @return YEANAY_REFUSED if `time` is not finite, or `end_time` is NaN or less than `time`.
YEANAY_API yeanay_status yeanay_credit_assigner_add_action(yeanay_credit_assigner* assigner,
                                                           uint64_t action_id, double time,
                                                           double end_time);
/// Ends every action with this id whose end time is INFINITY.
/// @param assigner The assigner.
/// @param action_id The id.
/// @param time The end time.
/// @return YEANAY_REFUSED if there is no such action, or `time` is not finite or precedes its
/// start.
YEANAY_API yeanay_status yeanay_credit_assigner_end_action(yeanay_credit_assigner* assigner,
                                                           uint64_t action_id, double time);
/// Removes all actions from `assigner`.
YEANAY_API void yeanay_credit_assigner_clear(yeanay_credit_assigner* assigner);
/// Finds the actions that feedback refers to. Multiply each weight by yeanay_event_reward().
/// @param assigner The assigner.
/// @param feedback_time The start of the feedback, such as yeanay_event_start().
/// @param[out] credits Receives the actions with their weights.
/// @return YEANAY_REFUSED if `feedback_time` is not finite.
YEANAY_API yeanay_status yeanay_credit_assigner_assign(yeanay_credit_assigner* assigner,
                                                       double feedback_time,
                                                       yeanay_credits* credits);

#ifdef __cplusplus
}
#endif
