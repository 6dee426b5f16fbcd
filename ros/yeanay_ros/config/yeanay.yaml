# The default parameters. Each can also be changed at run time with `ros2 param set`.
/**:
  ros__parameters:
    topic: ""         # audio topic (audio_capture's is /audio/audio); empty for a microphone
    device: ""        # microphone index, or a substring of its name; empty for the default device
    frame_id: ""      # coordinate frame, for audio without a header
    channel: 0        # from 1; 0 mixes a topic's channels, and selects a microphone's first channel

    # The format of audio without an AudioInfo. 0 and "" use the topic's or the device's values.
    rate: 0           # sample rate in Hz
    channels: 0       # interleaved channel count
    format: ""        # S16LE, F32LE, mp3...

    # What the loudspeaker is sent, so that its echo is cancelled. Set at most one of the first two.
    playback_topic: ""   # the audio topic that the loudspeaker plays
    playback_channel: 0  # the input's channel that has the playback, from 1; 0 for none
    playback_rate: 0     # sample rate in Hz, for a playback topic without an AudioInfo

    model: ""         # model file; empty for the bundled model. A change discards unsaved lessons.
    language: ""      # spoken language, with its built-in phrases; empty to keep the model's
    phrases: ""       # file of custom phrases
    transcriber: ""   # Whisper checkpoint: a hub name (openai/whisper-tiny) or a directory
    threshold: -1.0   # below this confidence the label is "unsure"; negative for the default
    stop_threshold: -1.0  # from 0 to 1; a lower value reports more stops; negative for the default

    # The seconds from an action on ~/action to the start of its feedback.
    min_delay: 0.2
    max_delay: 2.0

    # A new directory in which to record the run; empty for none. Codes such as %F_%H-%M-%S are
    # replaced by the date and time.
    record: ""

    robot_speaking_topic: /robot_speaking  # std_msgs/Bool that mutes while true; empty for none
    mute_tail: -1.0   # seconds ignored after the robot has spoken; negative for the default
    muted: false      # ignore all audio

    # The name under /humans/voices. Set it to "" if another node publishes /humans/voices/tracked,
    # since each list on that topic replaces the previous one.
    voice_id: anonymous_speaker
