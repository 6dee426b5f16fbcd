import pickle

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import yeanay
from helpers.prerequisites import require_whisper
from yeanay.corpus.manifest import read_manifest
from yeanay.estimators import EsnRegressor, FeedbackClassifier, PooledStates, ReadoutClassifier


@pytest.fixture(scope="module")
def speech(data):
    rows = read_manifest(data / "emodb", "emotion")
    rows = [row for row in rows if row.label in ("anger", "sadness")][::2]
    labels = np.array([int(row.label == "anger") for row in rows])
    return [str(row.audio.path) for row in rows], labels, [row["speaker"] for row in rows]


@pytest.fixture(scope="module")
def synthetic_speech(synthetic):
    """As `speech`, but synthetic."""
    rows = synthetic[::2]
    labels = np.array([int(row["label"] == "negative") for row in rows])
    return [str(row["file"]) for row in rows], labels, [row["speaker"] for row in rows]


def make_delay_task(steps, seed=0):
    inputs = np.random.default_rng(seed).uniform(-0.5, 0.5, (steps, 1))
    return inputs, np.roll(inputs[:, 0], 2) + inputs[:, 0] * np.roll(inputs[:, 0], 1)


def test_clips_go_through_a_pipeline_and_a_search(speech):
    clips, labels, speakers = speech
    pipeline = make_pipeline(PooledStates(), StandardScaler(), RidgeClassifier(100))
    assert cross_val_score(pipeline, clips, labels, groups=speakers, cv=GroupKFold(2)).min() > 0.85
    search = GridSearchCV(FeedbackClassifier(), {"seed": [0, 1]}, cv=GroupKFold(2))
    search.fit(clips, labels, groups=speakers, speakers=speakers)
    assert search.best_score_ > 0.85
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (restored.predict(clips[:9]) == labels[:9]).all()


def test_pooled_states_separate_synthetic_positive_and_negative(synthetic_speech):
    clips, labels, speakers = synthetic_speech
    rows = PooledStates().fit_transform(clips)
    scores = cross_val_score(ReadoutClassifier(), rows, labels, groups=speakers, cv=GroupKFold(4))
    assert scores.min() > 0.8


def test_silent_clip_raises_or_gives_nan():
    with pytest.raises(yeanay.Error, match="clip 1 has no speech"):
        PooledStates(rate=16000).fit_transform([np.zeros(8000)])
    assert np.isnan(
        PooledStates(rate=16000, allow_silence=True).fit_transform([np.zeros(80)])
    ).all()


def test_cross_validation_tolerates_a_silent_clip(speech):
    clips, labels, speakers = speech
    pipeline = make_pipeline(PooledStates(rate=16000), StandardScaler(), SVC())
    with pytest.warns(UserWarning, match="1 clips without speech"):
        scores = cross_val_score(
            pipeline, [np.zeros(8000), *clips[1:]], labels, groups=speakers, cv=GroupKFold(2)
        )
    assert scores.min() > 0.85


@pytest.mark.parametrize(
    ("encoder", "corpus"), [("default", "synthetic_speech"), ("whisper", "speech")]
)
def test_each_encoder_fits_and_adapts_to_a_new_class(request, encoder, corpus):
    whisper = require_whisper() if encoder == "whisper" else None
    clips, labels, speakers = (np.array(values) for values in request.getfixturevalue(corpus))
    is_held_out = speakers == speakers[0]
    fitted = FeedbackClassifier(whisper=whisper).fit(
        clips[~is_held_out], labels[~is_held_out], speakers[~is_held_out]
    )
    fitted = pickle.loads(pickle.dumps(fitted))
    assert fitted.score(clips[is_held_out], labels[is_held_out]) > 0.85
    renamed = np.where(labels[is_held_out], 1, 10)
    adapted = fitted.teach(clips[is_held_out], renamed)
    assert list(adapted.classes_) == [0, 1, 10] and list(fitted.classes_) == [0, 1]
    assert adapted.score(clips[is_held_out], renamed) > 0.85


def test_readout_passes_check_estimator():
    check_estimator(ReadoutClassifier(), on_skip=None)


@pytest.mark.parametrize(
    "estimator",
    [
        PooledStates(features=["all"]),
        PooledStates(whisper=True),
        FeedbackClassifier(seed="1"),
        FeedbackClassifier(whisper="x", whisper_layers="2"),
        EsnRegressor(ridge="1"),
    ],
    ids=repr,
)
def test_wrong_type_error_names_the_expected_type(estimator):
    with pytest.raises(yeanay.Error, match="must be"):
        estimator.fit(np.zeros((4, 1)), [0, 1, 0, 1])


@pytest.mark.parametrize("forgetting", [1.0, 0.98])
def test_chunked_rls_equals_the_textbook_recursion(forgetting):
    inputs, y = make_delay_task(300)
    model = EsnRegressor(16, washout=20, ridge=1e-3, forgetting=forgetting, feedback_scaling=0.3)
    for chunk in np.split(np.arange(300), [7, 8, 150]):
        model.partial_fit(inputs[chunk], y[chunk])
    inverse, weights = np.eye(16) / 1e-3, np.zeros(16)
    for index, state in enumerate(
        model.network_.compute_forced_states(inputs, y)[20:].astype(float), 20
    ):
        gain = inverse @ state / (forgetting + state @ inverse @ state)
        weights += gain * (y[index] - weights @ state)
        inverse = (inverse - np.outer(gain, state @ inverse)) / forgetting
    # The recursion forgets its ridge too; the regressor keeps it.
    states = model.network_.compute_forced_states(inputs, y)[-50:]
    tolerance = 1e-4 if forgetting == 1 else 0.03
    assert states @ model.network_.readout[0] == pytest.approx(states @ weights, abs=tolerance)


@pytest.mark.parametrize("options", [{}, {"rule": "momentum", "gain": 0.03}])
def test_each_rule_learns_a_delay(options):
    inputs, y = make_delay_task(9000)
    model = EsnRegressor(64, washout=50, spectral_radius=0.7, **options).fit(
        inputs[:8000], y[:8000]
    )
    assert model.score(inputs[8000:], y[8000:]) > 0.8
    assert (model.predict(inputs[8000:]) == model.predict(inputs[8000:])).all()


def test_a_search_over_time_finds_the_network_with_memory():
    search = GridSearchCV(EsnRegressor(32), {"spectral_radius": [0.0, 0.8]}, cv=TimeSeriesSplit(2))
    assert search.fit(*make_delay_task(1500)).best_params_ == {"spectral_radius": 0.8}


def test_sine_is_generated_autoregressively_or_by_output_feedback():
    wave = 0.5 * np.sin(np.arange(1101) / 5)
    model = EsnRegressor(64, washout=100, spectral_radius=0.6).fit(wave[:1000, None], wave[1:1001])
    assert model.generate(100) == pytest.approx(wave[1001:], abs=0.02)
    model.set_params(feedback_scaling=1.0).fit(np.zeros((1001, 1)), wave[:1001])
    assert model.predict(np.zeros((100, 1))) == pytest.approx(wave[1001:], abs=0.02)


def test_divergence_names_the_gain():
    with pytest.raises(yeanay.Error, match="gain 5"):
        EsnRegressor(rule="momentum", gain=5).fit(*make_delay_task(500))
