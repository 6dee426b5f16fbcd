"""A simulated person, for running a training session without a microphone."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Samples, read
from yeanay.audio.demo_words import WORDS, WORDS_FILE
from yeanay.base.validation import check_fraction, check_range, check_seed, check_type

RATE = _core.RATE
_DEFAULT_TEXTS = {1: ("Yes.", "Good job!"), -1: ("That's wrong.", "No, not that one.")}
_TRIM_THRESHOLD = 0.02  # of the peak amplitude


class Answer(NamedTuple):
    """An utterance that a `SyntheticTrainer` has scheduled.

    Attributes:
        start: Its start, in seconds of the trainer's audio.
        end: Its end, in seconds.
        reward: The intended reward, +1 or -1.
    """

    start: float
    end: float
    reward: int


@functools.cache
def load_default_clips() -> dict[int, list[Samples]]:
    """Returns the demo's synthetic utterances for each reward, without surrounding silence."""
    slots = dict(zip(WORDS, np.array_split(read(WORDS_FILE)[0], len(WORDS)), strict=True))

    def trim_silence(samples: Samples) -> Samples:
        indices = np.flatnonzero(np.abs(samples) > _TRIM_THRESHOLD * np.abs(samples).max())
        return samples[indices[0] : indices[-1]]

    return {
        reward: [trim_silence(slots[text]) for text in texts]
        for reward, texts in _DEFAULT_TEXTS.items()
    }


class SyntheticTrainer:
    """A simulated person who answers actions aloud, after a random delay.

    Pass it to `SpokenFeedbackWrapper` in place of a microphone. It produces audio, so its answers
    go through the same recognition and credit assignment as a person's.

    Args:
        evaluate_action: Takes (observation, action), and returns a positive number to praise the
            action, a negative one to correct it, or 0 to say nothing.
        clips: The utterances to choose from for the rewards 1 and -1, as arrays at 16 kHz without
            leading silence. By default they are synthetic English speech.
        probability: The probability of answering an action.
        min_delay: The minimum seconds from an action to the start of its answer.
        max_delay: The maximum. The delay is uniformly distributed.
        min_pause: An answer is omitted if it would start less than this many seconds after the end
            of the previous one.
        seed: The random seed, or None for a different session each time.

    Raises:
        Error: If an argument is invalid.
    """

    def __init__(
        self,
        evaluate_action: Callable[[Any, Any], float],
        clips: Mapping[int, Sequence[ArrayLike]] | None = None,
        *,
        probability: float = 0.8,
        min_delay: float = 0.3,
        max_delay: float = 2.0,
        min_pause: float = 0.5,
        seed: int | None = None,
    ) -> None:
        check_type(evaluate_action, Callable, "evaluate_action", "a function")
        check_fraction(probability, "probability")
        check_range(min_delay, "min_delay", 0, 3600)
        check_range(max_delay, "max_delay", min_delay, 3600)
        check_range(min_pause, "min_pause", 0, 3600)
        if seed is not None:
            check_seed(seed)
        clips = load_default_clips() if clips is None else clips
        if not (isinstance(clips, Mapping) and all(len(clips.get(key, ())) for key in (1, -1))):
            raise Error(f"clips must map both 1 and -1 to lists of arrays, not {clips!r:.80}")
        self._clips = {key: [read(clip, RATE)[0] for clip in clips[key]] for key in (1, -1)}
        self._evaluate_action, self._probability = evaluate_action, probability
        self._delay_range, self._min_pause = (min_delay, max_delay), min_pause
        self._random = np.random.default_rng(seed)
        self._sample_count = 0  # that `read` has returned
        self._earliest_start = 0.0  # of the next answer, in seconds
        self._pending: deque[tuple[int, Samples]] = deque()  # each clip with its start sample
        self._lock = threading.Lock()

    @property
    def rate(self) -> int:
        """The sample rate of the trainer's audio: 16000 Hz."""
        return RATE

    def observe_action(self, observation: Any, action: Any) -> Answer | None:
        """Shows the trainer an action, which starts at the end of the audio read so far.

        Args:
            observation: The observation from which the action was chosen.
            action: The action.

        Returns:
            The answer that the trainer will give, if any.
        """
        reward = int(np.sign(self._evaluate_action(observation, action)))
        with self._lock:
            start = self._sample_count / RATE + self._random.uniform(*self._delay_range)
            is_selected = self._random.random() < self._probability
            if not (reward and is_selected and start >= self._earliest_start):
                return None
            clip = self._clips[reward][self._random.integers(len(self._clips[reward]))]
            self._pending.append((round(start * RATE), clip))
            end = start + len(clip) / RATE
            self._earliest_start = end + self._min_pause
            return Answer(start, end, reward)

    def read(self, sample_count: int) -> Samples:
        """Generates the next audio. A subclass can override this to add noise.

        Args:
            sample_count: The number of samples.

        Returns:
            Mono samples at `rate`.
        """
        samples = np.zeros(sample_count, np.float32)
        with self._lock:
            for start_sample, clip in list(self._pending):
                offset = start_sample - self._sample_count
                if offset >= sample_count:
                    break
                segment = clip[max(-offset, 0) : sample_count - offset]
                samples[max(offset, 0) :][: len(segment)] += segment
                if offset + len(clip) <= sample_count:
                    self._pending.popleft()
            self._sample_count += sample_count
        return samples
