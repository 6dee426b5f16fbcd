"""The network that cpp/src/text/classifier.cpp evaluates, and its export."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from recipe.text_classifier import INTENTS, LANGUAGES

EMBEDDING_SIZE = 32
CHANNEL_COUNT = 96
CONVOLUTION_COUNT = 3
_DROPOUT = 0.15
_FEATURE_DROPOUT = 0.1


class Network(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        # Row 0 is for padding, and for features outside the vocabulary.
        self.embeddings = nn.EmbeddingBag(
            feature_count + 1, EMBEDDING_SIZE, mode="sum", padding_idx=0
        )
        nn.init.normal_(self.embeddings.weight, std=0.02)
        self.projection = nn.Linear(EMBEDDING_SIZE, CHANNEL_COUNT)
        self.language_vectors = nn.Parameter(0.1 * torch.randn(len(LANGUAGES), CHANNEL_COUNT))
        self.convolutions = nn.ModuleList(
            nn.Linear(3 * CHANNEL_COUNT, CHANNEL_COUNT) for _ in range(CONVOLUTION_COUNT)
        )
        self.gru = nn.GRU(CHANNEL_COUNT, CHANNEL_COUNT, batch_first=True)
        self.hidden = nn.Linear(2 * CHANNEL_COUNT, CHANNEL_COUNT)
        self.output = nn.Linear(CHANNEL_COUNT, len(INTENTS))
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, features: Tensor, tokens: Tensor, languages: Tensor) -> Tensor:
        """Returns the logits of a batch of sequences with equal lengths.

        Args:
            features: The embedding rows of each distinct token, padded with 0.
            tokens: Indices into `features`, with shape (batch, token).
            languages: An index into LANGUAGES for each sequence.
        """
        token_count = tokens.shape[1]
        if self.training:
            # A token that has only one feature would lose its meaning.
            is_redundant = (features > 0).sum(-1, keepdim=True) > 2
            is_dropped = torch.rand(features.shape, device=features.device) < _FEATURE_DROPOUT
            features = features.masked_fill(is_redundant & is_dropped, 0)
        embedded = functional.embedding(tokens, self.embeddings(features))
        sequence = self.projection(self.dropout(embedded)) + self.language_vectors[languages, None]
        for layer, convolution in enumerate(self.convolutions):
            dilation = 1 << layer
            padded = functional.pad(sequence, (0, 0, dilation, dilation))
            window = torch.cat((padded[:, :token_count], sequence, padded[:, -token_count:]), -1)
            sequence = sequence + convolution(window).relu()
        pooled = torch.cat((sequence.amax(1), self.gru(sequence)[1][0]), -1)
        return self.output(self.hidden(self.dropout(pooled)).relu())

    @torch.no_grad()
    def export_tensors(self, temperature: float) -> dict[str, NDArray[np.generic]]:
        """Returns int8 embeddings and float16 layers, whose logits are divided by `temperature`."""
        embeddings = self.embeddings.weight[1:]
        scales = embeddings.abs().amax(0) / 127
        layers = {
            "projection": (self.projection.weight * scales, self.projection.bias),
            "gru_input": (self.gru.weight_ih_l0, self.gru.bias_ih_l0),
            "gru_state": (self.gru.weight_hh_l0, self.gru.bias_hh_l0),
            "hidden": (self.hidden.weight, self.hidden.bias),
            "output": (self.output.weight / temperature, self.output.bias / temperature),
        }
        for index, convolution in enumerate(self.convolutions):
            layers[f"convolution.{index}"] = convolution.weight, convolution.bias
        tensors = {"embeddings": (embeddings / scales).round().to(torch.int8)}
        for name, (weight, bias) in layers.items():
            tensors |= {f"{name}.weight": weight.T.half(), f"{name}.bias": bias.half()}
        for language, vector in zip(LANGUAGES, self.language_vectors, strict=True):
            tensors[f"language.{language}"] = vector.half()
        return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}
