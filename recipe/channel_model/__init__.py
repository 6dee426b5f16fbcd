"""Fits the channel model, which predicts speaker embeddings in other rooms and microphones."""
