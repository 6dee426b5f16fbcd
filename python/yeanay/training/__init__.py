"""Model training: the presets, their readouts, and feature extraction with Whisper."""
