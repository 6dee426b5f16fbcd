"""The recipe: its command runs, its networks match the core's, and training learns and resumes."""

import subprocess
import sys
from importlib.util import find_spec
from itertools import combinations, groupby, product
from pathlib import Path

import numpy as np
import pytest

import yeanay
from helpers.prerequisites import require, require_whisper
from helpers.speech import RATE, synthesize_speech
from yeanay import _core
from yeanay.training.tensors import get_tensors

TEXTS = ("yes", "no", "the other one", "that is the cup that I wanted, thank you very much")


@pytest.fixture(scope="module")
def torch():
    require(find_spec("torch") and find_spec("onnxruntime"), "the extra [recipe]")
    import torch

    with torch.compiler.set_stance("force_eager"):  # compiling takes a minute
        yield torch


@pytest.fixture(scope="module")
def rows(torch):
    from recipe.network import compute_inputs, stack_frames

    return stack_frames(compute_inputs(synthesize_speech(TEXTS[-1])))


def assert_close(actual, expected, relative_tolerance):
    assert np.linalg.norm(actual - expected) < relative_tolerance * np.linalg.norm(
        expected - expected.mean()
    )


@pytest.mark.parametrize("quantized", [False, True])
def test_pytorch_and_the_core_agree_on_both_kinds_of_network(torch, rows, quantized):
    from recipe import export
    from recipe.network import BlockNet, ConvNet

    torch.manual_seed(0)
    blocks, convolutions = (
        BlockNet(288, 64, 4, 48),
        ConvNet(4, [(64, 2, 1), (64, 3, 2), (32, 3, 5)]),
    )
    with torch.no_grad():
        logits = blocks(torch.from_numpy(rows), torch.arange(len(rows)))[-1]
        last_states = convolutions(torch.from_numpy(rows).reshape(1, -1, 72))[-1][0]
    for tensors, expected in [
        (export.export_blocks("net", blocks, quantized), logits),
        (export.export_convolutions("net", convolutions, quantized), last_states),
    ]:
        last = len(tensors["net.dilations"]) - 1
        actual = _core.Layers(tensors, "net", 288).run(rows, [last])
        assert_close(actual, expected.numpy(), 0.04 if quantized else 0.02)


@pytest.fixture(scope="module")
def recordings(torch):
    from recipe.recordings import Metadata, Recording

    def make_recording(text, voice):
        samples = np.pad(synthesize_speech(text, voice), RATE // 2)
        frames = samples[: len(samples) // 160 * 160].reshape(-1, 160)
        loud_frames = np.flatnonzero(frames.std(axis=1) > 0.02 * samples.std())
        speech = (np.arange(len(frames)) >= loud_frames[0]) & (
            np.arange(len(frames)) <= loud_frames[-1]
        )
        pcm = (frames.ravel() * 30000 / np.abs(frames).max()).astype(np.int16)
        metadata = Metadata(voice, "en", text, "neutral", held_out=voice == "en-gb")
        return Recording("children", metadata, pcm, speech)

    return [
        make_recording(text, voice) for text in TEXTS for voice in ("en-us", "en-us+f3", "en-gb")
    ]


@pytest.fixture(scope="module")
def non_speech(recordings):
    from recipe import sounds
    from recipe.non_speech import NonSpeechSampler

    rng = np.random.default_rng(0)
    noise, tune = sounds.synthesize_rustle(rng), sounds.synthesize_notes(rng)
    sampler = NonSpeechSampler(recordings, [noise], [noise], [tune], synthetic_count=1)
    sampler.pauses = [noise]  # synthetic speech has none
    return sampler


def parse_losses(printed, name):
    lines = [line for line in printed.splitlines() if f"{name} " in line]
    return [float(line.split(f" {name} ")[1].split(",")[0]) for line in lines]


def test_the_vad_learns_and_resumes_from_its_checkpoint(recordings, non_speech, tmp_path, capsys):
    from recipe.scenes import SceneSampler
    from recipe.vad import train_vad

    scenes = SceneSampler(recordings, non_speech, utterance_count=70)
    for steps in (2, 30, 34, 34):
        train_vad(scenes, steps, tmp_path / "gate.pt")
    first, _, last = parse_losses(capsys.readouterr().out, "speech")
    assert last < first


def test_vad_fine_tuning_starts_from_the_given_tensors(recordings, non_speech, tmp_path):
    from recipe.export import export_vad
    from recipe.scenes import SceneSampler
    from recipe.vad import train_vad
    from recipe.whispers import synthesize_whispers

    whispers = list(synthesize_whispers(TEXTS[-1:]))
    assert 0.3 < whispers[0].speech.mean() < 0.95
    scenes = SceneSampler(recordings + whispers, non_speech, [np.ones(3, np.float32)], 70)
    bundled = get_tensors(yeanay.load())
    for name, tensor in export_vad(*train_vad(scenes, 1, tmp_path / "gate.pt", bundled)).items():
        tolerance = 1 if name.endswith("weights") and tensor.dtype == np.int8 else 1e-3
        np.testing.assert_allclose(tensor, bundled[name], atol=tolerance, err_msg=name)


def test_the_acoustic_model_learns_from_whisper_and_transcripts(
    recordings, non_speech, tmp_path, capsys
):
    require_whisper()
    from recipe import acoustic_examples, acoustic_model, export, teacher

    outputs = teacher.Teacher(recordings, tmp_path).compute_targets(recordings)
    assert [len(output.targets) for output in outputs] == [
        len(output.recording.pcm) // 640 for output in outputs
    ]
    examples = acoustic_examples.build_examples(outputs, 2, tmp_path)
    capsys.readouterr()
    for steps in (1, 6):
        network = acoustic_model.train_acoustic_model(
            examples, non_speech, steps, tmp_path / "words.pt"
        )
    first, last = parse_losses(capsys.readouterr().out, "phones")
    assert last < first
    tensors = export.export_acoustic_model(network)
    assert all(np.isfinite(tensor).all() for tensor in tensors.values())


def test_forced_alignment_finds_the_best_of_all_paths(torch):
    from recipe.fine_tuning.alignment import align_phones

    rng = np.random.default_rng(0)
    for _ in range(20):
        logits = rng.normal(size=(rng.integers(1, 7), 3)).astype(np.float32)
        phone_ids = rng.integers(1, 3, rng.integers(1, 4)).tolist()
        paths = [
            path
            for path in product(range(3), repeat=len(logits))
            if [phone for phone, _ in groupby(path) if phone] == phone_ids
        ]
        actual = align_phones(logits, phone_ids)
        if not paths:
            assert actual is None
            continue
        best = max(paths, key=lambda path: logits[range(len(path)), path].sum())
        onsets = np.flatnonzero((np.diff(best, prepend=0) != 0) & (np.array(best) > 0))
        assert actual.tolist() == onsets.tolist()


def test_excerpts_hold_the_words_that_label_them(torch, tmp_path):
    from recipe import phones
    from recipe.fine_tuning.examples import build_examples
    from recipe.recordings import Metadata, Recording

    words = ["seven", "happy", "table", "music"]
    clips = [np.trim_zeros(synthesize_speech(word)) for word in words]
    clips = [np.pad(clip, (0, 800 - len(clip) % 160)) for clip in clips]
    pcm = (np.concatenate(clips) * 20000 / np.abs(clips[0]).max()).clip(-32767, 32767)
    recording = Recording(
        "children",
        Metadata(text=" ".join(words)),
        pcm.astype(np.int16),
        np.ones(len(pcm) // 160, bool),
    )
    _, *excerpts = build_examples([recording], get_tensors(yeanay.load()), tmp_path)
    expected_lengths = {
        tuple(phones.transcribe([text], "en")[text]): sum(map(len, clips[start:end]))
        for start, end in combinations(range(len(words) + 1), 2)
        for text in [" ".join(words[start:end])]
    }
    assert len(excerpts) >= len(words)
    for excerpt in excerpts:
        assert (
            abs(len(excerpt.recording.pcm) - expected_lengths[tuple(excerpt.phones)]) < 0.15 * RATE
        )


def test_fine_tuning_starts_from_the_pretrained_weights_and_learns_speakers(
    recordings, non_speech, tmp_path, capsys
):
    from recipe.fine_tuning import batches, examples, training

    pretrained = get_tensors(yeanay.load())
    sampler = batches.FineTuningSampler(
        examples.build_examples(recordings, pretrained, tmp_path),
        non_speech,
        [np.array([1, 0, 0.3] * 100, np.float32)],
        batch_frames=512,
    )
    stream, checkpoint = batches.iter_batches(sampler, 0, worker_count=0), tmp_path / "words.pt"

    def fine_tune(step_count):
        return training.fine_tune(pretrained, sampler, stream, step_count, checkpoint)

    initial = fine_tune(0)
    assert initial.keys() == {name for name in pretrained if name.startswith("words.")}
    for name, tensor in initial.items():
        if name.endswith(".weights"):  # quantised a second time
            scales = name.replace(".weights", ".scales")
            assert_close(tensor * initial[scales], pretrained[name] * pretrained[scales], 0.02)
        elif not name.endswith(".scales"):
            np.testing.assert_array_equal(tensor, pretrained[name])
    for step_count in (4, 30, 38):
        fine_tune(step_count)
    first, _, last = parse_losses(capsys.readouterr().out, "speaker")
    assert last < first


def test_the_refitted_projection_separates_the_speakers(recordings, non_speech):
    from recipe.fine_tuning import projection

    tensors = get_tensors(yeanay.load())
    rooms = [np.array([1, 0, 0.3] * 10, np.float32)]
    dataset = projection.build_dataset(
        tensors, lambda _: recordings, {"children": 120}, non_speech.continuous, rooms
    )
    training_set = projection.Dataset(*(values[:90] for values in dataset))
    fitted = projection.fit_projection(training_set, 10)
    assert fitted.keys() == {name for name in tensors if name.startswith("words.print.")}
    embeddings = _core.Layers(fitted, "words.print", 768).run(dataset.statistics.numpy(), [0])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    nearest = (embeddings[90:] @ embeddings[:90].T).argmax(axis=1)
    assert (dataset.classes[nearest] == dataset.classes[90:]).numpy().mean() > 0.6  # of 8 classes


def test_the_command_runs_in_a_clone_and_names_a_missing_source(torch, tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "recipe", tmp_path, tmp_path, tmp_path / "work", "--only", "g2p"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "is missing; check out github.com/" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_settings_are_those_of_the_bundled_model(torch):
    from recipe import settings, stages

    bundled = yeanay.load()
    tensors = get_tensors(bundled)
    rebuilt = stages.assemble_bundled_model(tensors | settings.build_vad_tensors())
    assert (rebuilt.phrases, rebuilt.trained_on) == (bundled.phrases, bundled.trained_on)
    for name, tensor in get_tensors(rebuilt).items():
        np.testing.assert_allclose(tensor, tensors[name], rtol=1e-6, err_msg=name)
