"""Whisper checkpoints: downloading, converting and running them."""
