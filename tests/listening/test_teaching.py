"""Speaker adaptation. The bundled model was not trained on RAVDESS, which these tests use."""

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, load_labelled_clips, make_session

LABELS = ("positive", "negative", "neutral")


@pytest.fixture(scope="module")
def speakers(data):
    """For each of eight speakers, the shuffled events of each label."""
    model, random, events_by_speaker = yeanay.load(), np.random.default_rng(0), []
    for number in range(1, 9):
        clips = load_labelled_clips(data, "ravdess", f"ravdess-{number:02}")
        clips = [clips[index] for index in random.permutation(len(clips))]
        events_by_speaker.append(
            {
                label: [
                    model.classify(samples, RATE) for samples, row in clips if row.label == label
                ]
                for label in LABELS
            }
        )
    return events_by_speaker


def compute_recalls(speakers, select_lessons, rule="ridge"):
    """Returns each label's recall. Lessons come from a speaker's first five events per label."""
    hits = {label: [] for label in LABELS}
    for events_by_label in speakers:
        lessons = select_lessons({label: events[:5] for label, events in events_by_label.items()})
        model = yeanay.load().teach(
            [e for e, _ in lessons], [label for _, label in lessons], rule=rule
        )
        for label in LABELS:
            hits[label] += [
                model.classify(event).leaning == label for event in events_by_label[label][5:]
            ]
    return np.array([np.mean(hits[label]) for label in LABELS])


def select_balanced(events_by_label):
    return [(events_by_label[label][index], label) for index in range(5) for label in LABELS]


@pytest.mark.parametrize("rule", ["ridge", "momentum"])
def test_five_lessons_per_label_improve_recall(speakers, rule):
    assert (
        compute_recalls(speakers, select_balanced, rule).mean()
        > compute_recalls(speakers, lambda _: []).mean() + 0.05
    )


def select_with_label_noise(events_by_label):
    return [
        (event, LABELS[(index + 1) % 3] if index % 10 == 4 else label)
        for index, (event, label) in enumerate(select_balanced(events_by_label) * 2)
    ]


@pytest.mark.parametrize(
    "select_lessons",
    [
        lambda events_by_label: [(event, "positive") for event in events_by_label["positive"]],
        lambda events_by_label: (
            [(event, "positive") for event in events_by_label["positive"]] * 200
        ),
        lambda events_by_label: (
            [(event, "positive") for event in events_by_label["positive"]] * 2
            + [(events_by_label["negative"][0], "negative")]
        ),
        lambda events_by_label: (
            [pair for pair in select_balanced(events_by_label) if pair[1] != "neutral"] * 100
        ),
        select_with_label_noise,
        lambda events_by_label: [(event, "negative") for event in events_by_label["negative"]],
        lambda events_by_label: (
            [(event, "negative") for event in events_by_label["negative"]] * 400
        ),
    ],
    ids=[
        "only positive",
        "a thousand positive",
        "ten to one",
        "never neutral",
        "mislabelled",
        "only negative",
        "2,000 negative",
    ],
)
def test_unbalanced_lessons_preserve_the_recall_of_every_label(speakers, select_lessons):
    recall_by_label = compute_recalls(speakers, select_lessons)
    assert recall_by_label.min() > 0.3, recall_by_label
    assert recall_by_label.mean() > 0.55, recall_by_label


def test_adaptation_learns_a_speaker_with_swapped_labels(speakers):
    swap = {"positive": "negative", "negative": "positive", "neutral": "neutral"}
    swapped = [
        {swap[label]: events for label, events in events_by_label.items()}
        for events_by_label in speakers
    ]
    before, after = (
        compute_recalls(swapped, select_lessons)[:2].mean()
        for select_lessons in (lambda _: [], select_balanced)
    )
    assert before < 0.2 and after > 0.5


def test_a_new_label_is_learnt_beside_the_others(speakers):
    def select_lessons(events_by_label):
        return [
            (event, "attention" if label == "neutral" else label)
            for event, label in select_balanced(events_by_label)
        ]

    hits = []
    for events_by_label in speakers:
        lessons = select_lessons(events_by_label)
        model = yeanay.load().teach(*zip(*lessons, strict=True))
        assert model.labels == [*LABELS, "attention"]
        hits += [
            model.classify(event).leaning == "attention" for event in events_by_label["neutral"][5:]
        ]
    assert np.mean(hits) > 0.6
    assert compute_recalls(speakers, select_lessons)[:2].min() > 0.5


@pytest.fixture(scope="module")
def lessons():
    return [
        (event, make_session().find_reference(event))
        for event in yeanay.load().listen(make_session().samples, RATE)
    ]


@pytest.mark.parametrize("rule", ["ridge", "momentum"])
def test_ten_thousand_lessons_neither_diverge_nor_grow(lessons, rule):
    briefly_taught = yeanay.load().teach(*zip(*lessons * 8, strict=True), rule=rule)
    heavily_taught = briefly_taught.teach(*zip(*lessons * 834, strict=True), rule=rule)
    assert heavily_taught.lessons > 10000
    assert len(heavily_taught.to_bytes()) < min(len(briefly_taught.to_bytes()) + 40_000, 10_000_000)
    assert [heavily_taught.classify(event).label for event, _ in lessons] == [
        label for _, label in lessons
    ]


@pytest.mark.parametrize("rule", ["ridge", "momentum"])
def test_saving_between_lessons_changes_nothing(lessons, rule, tmp_path):
    lessons = [*lessons[:5], (lessons[5][0], "Aufmerksamkeit ✋"), *lessons[6:]]
    model = yeanay.load()
    for event, label in lessons:
        model.teach([event], [label], rule=rule).save(tmp_path / "model")
        model = yeanay.load(tmp_path / "model")
    assert (
        model.to_bytes() == yeanay.load().teach(*zip(*lessons, strict=True), rule=rule).to_bytes()
    )


def test_stream_teach_applies_from_the_next_utterance_and_preserves_the_old_model(lessons):
    model, samples = yeanay.load(), make_session().samples
    before, stream = model.to_bytes(), model.stream(RATE)
    (first, _), (second, _), (third, _) = lessons[:3]
    split_offset = int((second.start + 0.3) * RATE)
    assert stream.push(samples[:split_offset]) == [first]
    stream.teach(first, "neutral")
    taught = model.teach([first], ["neutral"])
    assert stream.push(samples[split_offset:])[:2] == [second, taught.listen(samples, RATE)[2]]
    assert taught.listen(samples, RATE)[2] != third
    assert stream.model().to_bytes() == taught.to_bytes()
    assert model.to_bytes() == before


def test_a_stream_switches_to_a_model_of_any_kind(lessons):
    samples = make_session().samples
    clips = [samples[int((e.start - 0.3) * RATE) : int((e.end + 0.3) * RATE)] for e, _ in lessons]
    stream = yeanay.load().stream(RATE)
    for options in ({"preset": "paper"}, {"seed": 3}):
        other = yeanay.train(clips, [label for _, label in lessons], rate=RATE, **options)
        stream.use(other)
        (event,) = stream.push(clips[0]) + stream.finish()
        assert event.probabilities == other.classify(clips[0], RATE).probabilities
        with pytest.raises(yeanay.Error, match="another preset or seed"):
            yeanay.load().teach([event], ["positive"])


def test_a_clip_and_its_event_teach_the_same():
    model, clip = yeanay.load(), make_session().samples[: int(1.5 * RATE)]
    by_event = model.teach([model.classify(clip, RATE)], ["negative"])
    assert model.teach([clip], ["negative"], RATE).to_bytes() == by_event.to_bytes()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["unsure"], "reserved"),
        ([""], "1 to 63"),
        (["a\nb"], "control"),
        ([1], "label must be a string"),
        ("positive", "list"),
        ({"positive"}, "list"),
        ([], "1 clips but 0"),
    ],
)
def test_invalid_labels_are_rejected_with_the_cause(lessons, labels, message):
    with pytest.raises(yeanay.Error, match=message):
        yeanay.load().teach([lessons[0][0]], labels)


def test_silence_cannot_be_taught():
    with pytest.raises(yeanay.Error, match="clip 1 has no speech"):
        yeanay.load().teach([np.zeros(8000)], ["positive"], RATE)
