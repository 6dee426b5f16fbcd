"""A Gymnasium wrapper whose reward is spoken feedback."""

import math
import threading
import time
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from yeanay._core import Error
from yeanay.audio import Audio, Microphone, as_source
from yeanay.base.validation import check_range, check_type
from yeanay.learning.audio_input import AudioInput
from yeanay.learning.credit import CreditAssigner
from yeanay.learning.feedback import Feedback, Step
from yeanay.learning.trainer import SyntheticTrainer
from yeanay.listening.event import Event
from yeanay.listening.model import Model, Stream, load

_HISTORY_SECONDS = 40  # of steps: the maximum delay, a long utterance and its transcription
_MIN_HISTORY_STEPS = 16
_MIN_EXPECTED_STEP_SECONDS = 0.005  # limits the history to 8,000 steps
_MAX_QUEUED_EVENTS = 256


class _SharedArguments(dict[str, Any]):
    """Arguments that copies of an `EnvSpec` share, because a device or stream cannot be copied."""

    def __deepcopy__(self, memo: object) -> "_SharedArguments":
        return _SharedArguments(self)


class SpokenFeedbackWrapper(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Replaces an environment's reward with spoken feedback.

    Listening starts at the first `reset`, and ends at `close`. Each `step` performs the action, and
    then waits until `step_seconds` have passed or someone says "stop". Its reward is the sum of the
    feedback that arrived since the previous step, which mostly refers to earlier steps, possibly of
    the previous episode. Its `info` has these additional keys:

    - "feedback": a list of `Feedback`, one for each utterance, with the steps that it refers to.
    - "is_stop": True if someone asked the robot to stop. The episode is not ended.
    - "task_reward": the wrapped environment's reward.

    Args:
        env: Any environment.
        audio: None for the default microphone, a `Microphone`, a `SyntheticTrainer`, or audio as in
            `Model.listen`. It can also be a `Stream` that you push audio to yourself; pass its
            events to `add_events`.
        model: The model that classifies the feedback. None uses the bundled model.
        stream: An existing stream to push `audio` to, in place of a new one for `model`.
        assigner: A `CreditAssigner`, for another range of delays than 0.2 to 2 seconds.
        rate: The sample rate in Hz of `audio` and `playback`, if they are arrays.
        playback: For a recording, what the loudspeaker played meanwhile, as in `Model.listen`.
            For live audio, call `push_playback`.
        step_seconds: The minimum duration of a step, from 0 to 3600. Use 0 if the environment or
            your loop sets the rate.
        action_seconds: How long each action lasts, for credit assignment, from 0 to 3600.
        real_time: With False, a step does not wait, but processes the next `step_seconds` of a
            recording or a `SyntheticTrainer`. That is much faster, and repeatable.

    Attributes:
        stream: The stream, for example to mute or teach it.
        assigner: The credit assigner. Its action ids are instances of `Step`.

    Raises:
        Error: If an argument is invalid, or the audio cannot be opened.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        audio: Audio | Microphone | SyntheticTrainer | Stream | None = None,
        *,
        model: Model | None = None,
        stream: Stream | None = None,
        assigner: CreditAssigner | None = None,
        rate: float | None = None,
        playback: Audio | None = None,
        step_seconds: float = 1.0,
        action_seconds: float = 0.0,
        real_time: bool = True,
    ) -> None:
        check_type(env, gymnasium.Env, "env", "a Gymnasium environment")
        check_type(stream, Stream | None, "stream", "a Stream")
        check_type(assigner, CreditAssigner | None, "assigner", "a CreditAssigner")
        check_range(step_seconds, "step_seconds", 0, 3600)
        check_range(action_seconds, "action_seconds", 0, 3600)
        RecordConstructorArgs.__init__(
            self,
            _disable_deepcopy=True,
            audio=audio,
            model=model,
            stream=stream,
            assigner=assigner,
            rate=rate,
            playback=playback,
            step_seconds=step_seconds,
            action_seconds=action_seconds,
            real_time=real_time,
        )
        gymnasium.Wrapper.__init__(self, env)
        if sum([isinstance(audio, Stream), stream is not None, model is not None]) > 1:
            raise Error("pass at most one of model, stream, and a Stream as audio")

        self._input: AudioInput | None = None
        if isinstance(audio, Stream):
            if playback is not None:
                raise Error("playback must be None if audio is a Stream; pass it to Stream.push")
            self.stream = audio
        else:
            if audio is None:
                audio = Microphone(rate=None if stream is None else stream.rate)
            self._input = AudioInput(audio, rate)
            self.stream = stream or Stream(model or load(), self._input.rate, real_time=real_time)
            playback_source = None if playback is None else as_source(playback, rate)
            self._input.connect(self.stream, playback_source, self.add_events, self._set_error)
        if not real_time and (self._input is None or self._input.is_live):
            raise Error("real_time=False needs a recording or a SyntheticTrainer as audio")
        if not real_time and step_seconds < 0.001:
            raise Error(f"with real_time=False, step_seconds must be >= 0.001, not {step_seconds}")

        history_steps = int(_HISTORY_SECONDS / max(step_seconds, _MIN_EXPECTED_STEP_SECONDS))
        self.assigner = assigner or CreditAssigner(capacity=max(history_steps, _MIN_HISTORY_STEPS))
        self._trainer = audio if isinstance(audio, SyntheticTrainer) else None
        self._step_seconds, self._action_seconds = step_seconds, action_seconds
        self._is_real_time = real_time
        self._observation: Any = None
        self._step_count = 0
        self._step_end_time = -math.inf  # of the previous step, on the monotonic clock
        self._is_started = self._is_closed = False
        self._condition = threading.Condition()  # guards the next three
        self._events: list[Event] = []
        self._has_stop = False
        self._error: Exception | None = None

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """The environment's specification, marked nondeterministic: no seed controls a person."""
        spec = super().spec
        if spec is None:
            return None
        *inner_specs, own_spec = spec.additional_wrappers
        own_spec = replace(own_spec, kwargs=_SharedArguments(own_spec.kwargs or {}))
        return replace(spec, nondeterministic=True, additional_wrappers=(*inner_specs, own_spec))

    @property
    def has_audio_ended(self) -> bool:
        """Whether a recording has been played to its end. Later steps get no feedback."""
        return self._input is not None and self._input.has_ended

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the environment. Feedback for the previous episode is still reported.

        Args:
            seed: Passed to the environment.
            options: Passed to the environment.

        Returns:
            The environment's observation and info.

        Raises:
            Error: If the wrapper is closed, or the microphone cannot be opened.
        """
        if self._is_closed:
            raise Error("the environment is closed")
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation = deepcopy(observation)
        if self._input and self._is_real_time and not self._is_started:
            self._input.start_thread()
        self._is_started = True
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Performs an action, and waits for the end of the step.

        Args:
            action: Passed to the environment.

        Returns:
            (observation, reward, terminated, truncated, info), as the class describes.

        Raises:
            Error: If `reset` has not been called, the wrapper is closed, or the audio has failed.
                The action is then not performed.
        """
        self._check_listening()
        if self._error:
            raise self._error
        start_time = time.monotonic()
        # Unless the caller has paused, its own time counts towards the step, so the rate is exact.
        if 0 <= start_time - self._step_end_time < self._step_seconds / 2:
            start_time = self._step_end_time
        step = Step(self._observation, deepcopy(action), self._step_count, self.stream.time)
        observation, task_reward, terminated, truncated, info = self.env.step(action)
        self._observation = deepcopy(observation)
        self._step_count += 1
        self.assigner.add_action(step, step.time, step.time + self._action_seconds)
        if self._trainer:
            self._trainer.observe_action(step.observation, step.action)

        self._step_end_time = start_time + self._step_seconds
        feedback, is_stop = self._collect_feedback(start_time, self._step_seconds)
        reward = float(sum(event.reward for event, credits in feedback if credits))
        info = {**info, "feedback": feedback, "is_stop": is_stop, "task_reward": task_reward}
        return observation, reward, terminated, truncated, info

    def wait_for_feedback(self, seconds: float) -> list[Feedback]:
        """Listens without acting, for example after a stop or after the last step.

        Args:
            seconds: How long to wait, from 0 to 3600. A stop ends the wait.

        Returns:
            The feedback since the previous step or wait. A stop has `event.is_stop`.

        Raises:
            Error: As in `step`, or if `seconds` is out of range. After the audio has failed, any
                remaining feedback is returned first.
        """
        check_range(seconds, "seconds", 0, 3600)
        self._check_listening()
        error = self._error  # one that occurs during the wait is left for the next call
        feedback, _ = self._collect_feedback(time.monotonic(), seconds)
        if error and not feedback:
            raise error
        return feedback

    def add_events(self, events: Iterable[Event]) -> None:
        """Adds feedback from your own stream, or from a keyboard. Any thread may call it.

        Args:
            events: Events whose `start` is on the clock of `stream`. At most 256 are queued until
                the next step; of any more, only a stop has an effect.

        Raises:
            Error: If an item is not an `Event`.
        """
        for event in events:
            check_type(event, Event, "each item of events", "an Event")
            with self._condition:
                if len(self._events) < _MAX_QUEUED_EVENTS:
                    self._events.append(event)
                self._has_stop |= event.is_stop
                self._condition.notify_all()

    def push_playback(self, samples: ArrayLike, rate: float) -> None:
        """Declares audio that the robot starts to play now, so that its echo is cancelled.

        Args:
            samples: As in `Stream.push_playback`.
            rate: The sample rate in Hz.

        Raises:
            Error: As in `Stream.push_playback`.
        """
        self.stream.push_playback(samples, rate)

    def close(self) -> None:
        """Stops listening, and closes the environment."""
        self._is_closed = True
        if self._input:
            self._input.close()
        super().close()

    def _check_listening(self) -> None:
        if self._is_closed:
            raise Error("the environment is closed")
        if not self._is_started:
            raise Error("call reset before step")

    def _set_error(self, error: Exception) -> None:
        """Ends the current wait. The next call raises, so earlier feedback is still delivered."""
        with self._condition:
            self._error = error
            self._condition.notify_all()

    def _collect_feedback(self, start_time: float, seconds: float) -> tuple[list[Feedback], bool]:
        """Waits until `seconds` after `start_time`, and returns the feedback and the stop flag."""
        if self._input and not self._is_real_time:
            self._input.advance(seconds)
        timeout = start_time + seconds - time.monotonic() if self._is_real_time else 0
        with self._condition:
            if timeout > 0:
                self._condition.wait_for(lambda: self._has_stop or self._error, timeout)
            events, has_stop = self._events, self._has_stop
            self._events, self._has_stop = [], False
        return [Feedback(event, self.assigner.assign_credit(event)) for event in events], has_stop
