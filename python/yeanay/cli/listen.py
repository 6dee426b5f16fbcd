"""`yeanay listen`."""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from yeanay._core import Error
from yeanay.audio import Microphone, Source, open_audio
from yeanay.audio.bags import is_bag
from yeanay.audio.discovery import list_recordings
from yeanay.audio.raw import PLAYBACK_ADVICE, RAW_ADVICE
from yeanay.base.file_lock import lock_model_file
from yeanay.base.files import (
    get_file_version,
    is_same_file,
    validate_output_directory,
    validate_output_paths,
)
from yeanay.cli import live
from yeanay.cli.event_files import EventFiles, name_output_files
from yeanay.cli.events import EventWriter
from yeanay.cli.options import (
    AsJson,
    Choice,
    Force,
    Language,
    ModelPath,
    PhraseFile,
    Threshold,
    TranscriberName,
    load_model,
    make_panel_option,
)
from yeanay.cli.streams import StreamFactory
from yeanay.cli.terminal import format_bar, suppress_native_stderr
from yeanay.listening.batches import RecordingUpdate, listen_to_files
from yeanay.listening.enrollment import resolve_speaker_names

_PROGRESS_DELAY_SECONDS = 0.5


_microphone_option = functools.partial(make_panel_option, "Microphone")
_live_option = functools.partial(
    make_panel_option, "Teaching, muting and actions (microphone or standard input)"
)
_raw_input_option = functools.partial(make_panel_option, "Pipes, bags and raw files")
_output_option = functools.partial(make_panel_option, "Output files")
_playback_option = functools.partial(make_panel_option, "Cancelling the robot's own voice")


class OutputFormat(Choice):
    eaf = "eaf"
    textgrid = "TextGrid"
    srt = "srt"
    vtt = "vtt"
    txt = "txt"
    csv = "csv"
    tsv = "tsv"
    xlsx = "xlsx"


def listen(
    files: Annotated[
        list[str] | None,  # not Path, which is slow to convert and check for thousands of files
        typer.Argument(
            help="Audio files, directories of them, ROS bags, or - for standard input.",
            show_default="the microphone",
        ),
    ] = None,
    model: ModelPath = None,
    language: Language = None,
    phrases: PhraseFile = None,
    transcriber: TranscriberName = None,
    threshold: Threshold = None,
    stop_threshold: Annotated[
        float | None,
        typer.Option(
            help="The probability, from 0 to 1, at which a stop is reported. A lower value is more "
            "sensitive, and 1 reports none.",
            show_default="0.5",
        ),
    ] = None,
    as_json: AsJson = False,
    feedback_only: Annotated[
        bool,
        typer.Option("--feedback-only", help="Omit the neutral and unsure events, except stops."),
    ] = False,
    output: Annotated[
        Path | None,
        _output_option(
            "Also write the events to a .eaf (ELAN), .TextGrid, .srt, .vtt, .txt (Audacity), .csv "
            "or .xlsx file.",
            "--output",
            "-o",
        ),
    ] = None,
    output_format: Annotated[
        OutputFormat | None,
        _output_option(
            "Write one such file for each recording, in the directory that -o names.",
            case_sensitive=False,
        ),
    ] = None,
    summary: Annotated[
        Path | None, _output_option("Write each recording's counts to a .csv or .xlsx file.")
    ] = None,
    record: Annotated[
        Path | None,
        _output_option(
            "Record the audio, commands and events in this new directory, for yeanay replay.",
            metavar="DIRECTORY",
        ),
    ] = None,
    force: Force = False,
    channel: Annotated[
        int | None, typer.Option(help="Use only this channel, numbered from 1.")
    ] = None,
    playback: Annotated[
        Path | None,
        _playback_option("A file of what the loudspeaker was sent, which starts with the input."),
    ] = None,
    playback_channel: Annotated[
        int | None, _playback_option("The input's channel that has the playback, numbered from 1.")
    ] = None,
    playback_topic: Annotated[
        str | None, _playback_option("The topic of a ROS bag that has the playback.")
    ] = None,
    playback_rate: Annotated[
        int | None, _playback_option("The sample rate in Hz of a playback without a header.")
    ] = None,
    device: Annotated[
        str | None, _microphone_option("The input device's number, or part of its name.")
    ] = None,
    list_devices: Annotated[
        bool, _microphone_option("List the input devices and exit.", "--list-devices")
    ] = False,
    save: Annotated[
        Path | None, _live_option("Save the model to this file after every lesson.")
    ] = None,
    speaker: Annotated[
        str | None, _live_option("The speaker of the lessons. A new name is enrolled.")
    ] = None,
    control: Annotated[
        Path | None,
        _live_option(
            "A named pipe to read commands from: mute, unmute, play FILE, cancel, expect SECONDS, "
            "action ID, end ID, teach LABEL, undo or quit."
        ),
    ] = None,
    mute_tail: Annotated[
        float | None,
        _live_option("Seconds after unmuting in which the robot's playback may still arrive."),
    ] = None,
    min_delay: Annotated[
        float | None,
        _live_option("The minimum seconds from an action to its feedback.", show_default="0.2"),
    ] = None,
    max_delay: Annotated[
        float | None,
        _live_option("The maximum seconds from an action to its feedback.", show_default="2"),
    ] = None,
    topic: Annotated[str | None, _raw_input_option("The audio topic of a ROS bag.")] = None,
    rate: Annotated[int | None, _raw_input_option("The sample rate in Hz.")] = None,
    channels: Annotated[
        int | None, _raw_input_option("The number of interleaved channels; 1 by default.")
    ] = None,
    sample_format: Annotated[
        str | None,
        _raw_input_option(
            "The sample format: S16LE (default), S24LE, S32LE, F32LE, U8, mp3, etc.", "--format"
        ),
    ] = None,
) -> None:
    """Detect utterances, and print each one's time, label, reward, speaker and words."""
    if list_devices:
        return live.print_devices()
    arguments = files or []
    files = _expand_directories(arguments)
    if files and device:
        raise Error("--device applies only to the microphone, not to files")
    if files not in ([], ["-"]) and (save or speaker or control or mute_tail is not None):
        raise Error(
            "--save, --speaker, --control and --mute-tail are for the microphone, or - for a pipe; "
            "to teach from files: yeanay teach"
        )
    if not files and (topic or playback_topic or channels or sample_format):
        raise Error(
            "--playback-topic, --topic, --channels and --format need a file, or - for standard "
            "input"
        )
    if "-" in files and len(files) > 1:
        raise Error("- (standard input) cannot be given together with files")
    if record and len(files) > 1:
        raise Error(f"--record takes one input, not {len(files)}")
    if playback and (len(files) != 1 or playback_channel is not None or playback_topic):
        raise Error(
            "--playback needs one file or - as the input, and no other playback option; with the "
            "microphone, use --playback-channel, or the command play of --control"
        )
    if playback_rate is not None and not (playback or playback_topic):
        raise Error("--playback-rate needs --playback or --playback-topic")
    delays = {"min_delay": min_delay, "max_delay": max_delay}
    given_delays = {name: seconds for name, seconds in delays.items() if seconds is not None}
    if given_delays and not control:
        raise Error("--min-delay and --max-delay need --control, which receives the actions")
    names = _validate_output_formats(arguments, files, output, output_format, summary)
    is_saved_in_place = bool(save and model and is_same_file(save, model))
    inputs = [*files, model, phrases, control, playback]
    output_files = [None if names else output, summary, None if is_saved_in_place else save]
    validate_output_paths(*output_files, inputs=inputs, force=force)
    if output and names:
        validate_output_directory(output, names.values(), inputs=[*inputs, summary], force=force)
    event_files = EventFiles(output, names, summary, feedback_only) if output or summary else None
    writer = EventWriter(as_json, event_files, feedback_only)
    open_source = functools.partial(
        open_audio,
        channel=channel,
        topic=topic,
        rate=rate,
        channels=channels,
        format=sample_format,
        playback_channel=playback_channel,
        playback_topic=playback_topic,
        playback_rate=playback_rate,
    )
    failed = False
    with lock_model_file(save), suppress_native_stderr():
        save_version = get_file_version(save) if save else ()
        loaded_model = load_model(model, language, phrases, transcriber)
        speaker = None if speaker is None else resolve_speaker_names(loaded_model, [speaker])[0]
        factory = StreamFactory(
            loaded_model,
            threshold,
            stop_threshold,
            mute_tail,
            given_delays,
            record,
            writer.status.print_error,
        )
        factory.validate_options()
        playback_source = _open_playback(playback, playback_rate) if playback else None
        options = live.LiveOptions(factory, save, speaker, control, save_version, playback_source)
        try:
            if not files:
                live.listen_to_microphone(
                    lambda: Microphone(device, channel, rate, playback_channel=playback_channel),
                    options,
                    writer,
                )
            elif files == ["-"]:
                live.listen_to_stdin(open_source, options, writer)
            else:
                updates = listen_to_files(
                    factory.create_stream, open_source, files, playback_source
                )
                with closing(updates):
                    failed = _print_updates(updates, len(files), writer)
        except Error as error:  # the events so far are still written
            if files in ([], ["-"]):
                writer.report_error(None, error)
            else:
                writer.status.print_error(error)
            failed = True
        finally:
            factory.close()
            writer.status.clear()
    writer.write_files(len(files))
    if failed or factory.has_recording_failed:
        raise typer.Exit(1)


def _validate_output_formats(
    arguments: list[str],
    files: list[str],
    output: Path | None,
    output_format: OutputFormat | None,
    summary: Path | None,
) -> dict[str, str] | None:
    """With `output_format`, returns the name of each file's own output."""
    if not (output or output_format or summary):
        return None
    from yeanay.corpus.annotations import TABLE_SUFFIXES, check_output

    if summary and summary.suffix.lower() not in TABLE_SUFFIXES:
        raise Error(f"{summary}: the name of --summary must end in .csv, .tsv or .xlsx")
    if output_format:
        if not output or files in ([], ["-"]):
            raise Error("--output-format needs files as the input, and -o with a directory")
        return name_output_files(arguments, files, output_format)
    try:
        if output:
            check_output(output, len(files))
    except Error as error:
        advice = "for one file per recording, give -o DIRECTORY with --output-format"
        raise Error(f"{error}; {advice}") from error
    return None


def _open_playback(path: Path, rate: int | None) -> Source:
    try:
        return open_audio(path, rate=rate)
    except Error as error:
        raise Error(str(error).replace(RAW_ADVICE, PLAYBACK_ADVICE)) from error


def _expand_directories(paths: list[str]) -> list[str]:
    """Replaces each directory by its recordings. An empty one stays, and is reported later."""
    recordings = []
    for path in paths:
        is_directory = os.path.isdir(path) and not is_bag(Path(path))  # noqa: PTH112 - Path.is_dir can raise
        recordings += ([*map(str, list_recordings(Path(path)))] if is_directory else []) or [path]
    return recordings


def _print_updates(
    updates: Iterator[RecordingUpdate], file_count: int, writer: EventWriter
) -> bool:
    """Prints events and progress, and returns whether any recording failed."""
    finished_count, failed, start_time = 0, False, time.monotonic()
    for update in updates:
        writer.add_events(update.file, update.events, update.origin)
        if update.error:
            writer.report_error(update.file, update.error)
            failed = True
        elif update.is_last:
            writer.finish_recording(update.file, update.processed_seconds, update.gaps)
        finished_count += update.is_last
        if writer.status.needs_redraw and time.monotonic() - start_time > _PROGRESS_DELAY_SECONDS:
            writer.status.draw(_format_progress(update, finished_count, file_count))
    return failed


def _format_progress(update: RecordingUpdate, finished_count: int, file_count: int) -> str:
    seconds, total_seconds = update.processed_seconds, update.total_seconds
    file_fraction = min(seconds / total_seconds, 1) if total_seconds else 0
    fraction = (finished_count + file_fraction) / file_count
    files_text, time_text = f"{finished_count} of {file_count} files", f"{seconds / 60:.0f} min"
    detail = files_text if file_count > 1 else time_text
    return f"Listening {format_bar(fraction)} {fraction:4.0%}  {detail}"
