"""The acoustic model's second stage: conversation, adverse conditions and more speakers."""
