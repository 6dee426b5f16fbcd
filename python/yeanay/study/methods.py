"""The methods paragraph of a report, with its command line and references."""

import hashlib
import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import version

from yeanay.base.text import summarize_names
from yeanay.listening.model import Model
from yeanay.study import provenance
from yeanay.study.bootstrap import RESAMPLE_COUNT
from yeanay.study.experiment import Experiment
from yeanay.study.extractors import WhisperExtractor
from yeanay.study.feature_table import FeatureTable
from yeanay.study.paths import shorten_paths
from yeanay.study.report import get_yeanay_version
from yeanay.study.systems import BASELINE, System

# Keyed by the in-text citation.
_REFERENCES = {
    "Acero, 1993": "Acero, A. (1993). Acoustical and Environmental Robustness in Automatic Speech "
    "Recognition. Kluwer.",
    "Burkhardt et al., 2005": "Burkhardt, F., Paeschke, A., Rolfes, M., Sendlmeier, W. F., & "
    "Weiss, B. (2005). A database of German emotional speech. Interspeech, 1517-1520.",
    "Cao et al., 2014": "Cao, H., Cooper, D. G., Keutmann, M. K., Gur, R. C., Nenkova, A., & "
    "Verma, R. (2014). CREMA-D: Crowd-sourced emotional multimodal actors dataset. IEEE "
    "Transactions on Affective Computing, 5(4), 377-390.",
    "Das et al., 2022": "Das, R. K., Islam, N., Ahmed, M. R., Islam, S., Shatabda, S., & Islam, "
    "A. K. M. M. (2022). BanglaSER: A speech emotion recognition dataset for the Bangla language. "
    "Data in Brief, 42, 108091.",
    "Duville et al., 2021": "Duville, M. M., Alonso-Valerdi, L. M., & Ibarra-Zarate, D. I. (2021). "
    "The Mexican Emotional Speech Database (MESD): Elaboration and assessment based on machine "
    "learning. IEEE EMBC, 1644-1647.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6(2), 65-70.",
    "Jaeger, 2001": 'Jaeger, H. (2001). The "echo state" approach to analysing and training '
    "recurrent neural networks. GMD Report 148.",
    "Lin, 1989": "Lin, L. I.-K. (1989). A concordance correlation coefficient to evaluate "
    "reproducibility. Biometrics, 45(1), 255-268.",
    "Philippsen et al., 2013": "Philippsen, A. K., Mismahl, K. A., Wrede, B., & Nagai, Y. (2013). "
    "Cross-cultural recognition of auditive feedback using echo state networks. ESSV.",
    "Radford et al., 2023": "Radford, A., Kim, J. W., Xu, T., Brockman, G., McLeavey, C., & "
    "Sutskever, I. (2023). Robust speech recognition via large-scale weak supervision. ICML, "
    "28492-28518.",
    "Schuller et al., 2008": "Schuller, B., Batliner, A., Steidl, S., & Seppi, D. (2008). Does "
    "affect affect automatic recognition of children's speech? WOCCI.",
    "Wilcoxon, 1945": "Wilcoxon, F. (1945). Individual comparisons by ranking methods. Biometrics "
    "Bulletin, 1(6), 80-83.",
    "Zhang et al., 2021": "Zhang, J., et al. (2021). speechocean762: An open-source non-native "
    "English speech corpus for pronunciation assessment. Interspeech.",
}
_CORPUS_CITATIONS = {
    "emodb": "Burkhardt et al., 2005",
    "cremad": "Cao et al., 2014",
    "banglaser": "Das et al., 2022",
    "mesd": "Duville et al., 2021",
    "children/train": "Zhang et al., 2021",
    "an4/train": "Acero, 1993",
}
_SYSTEM_DESCRIPTIONS = {
    "default": "yeanay's default preset: a small causal encoder, distilled from Whisper-base "
    "(Radford et al., 2023) without emotion labels, followed by an echo state reservoir "
    "(Jaeger, 2001) whose states are pooled over the utterance",
    "paper": "the echo state network of the original study (Philippsen et al., 2013), with 51 "
    "features per frame, 200 neurons, and a readout that is trained online, frame by frame",
    BASELINE: "the mean and standard deviation over the utterance of 51 acoustic features that "
    "involve no training (energy, pitch, cepstrum and MFCCs, with their derivatives)",
}
_BUNDLED_READOUT_CAVEAT = (
    " The readout of the bundled model, and of any model adapted from it, was also trained on "
    "their labels."
)
# The settings whose command-line option is not derived from their name.
_OPTION_NAMES = {
    "groups": "group",
    "targets": "target",
    "feature_tables": "features",
    "whisper_layers": "whisper-layer",
}
_OMITTED_DEFAULTS = {"speaker": "speaker"}  # defaults that are the same in every command

INTERVALS_TEXT = (
    f"The 95% confidence intervals are percentiles of {RESAMPLE_COUNT} bootstrap resamples of the "
    "speakers, widened according to Student's t distribution to allow for a small number of "
    "speakers. They do not include the variation that different training data would cause."
)
TESTS_TEXT = (
    "Paired comparisons use the two-sided signed-rank test over speakers (Wilcoxon, 1945), and "
    "p-values are corrected for multiple comparisons (Holm, 1979)."
)


def describe_system(experiment: Experiment, system: System) -> str:
    """Returns a noun phrase that defines `system` for the reader."""
    source = experiment.vector_sources.get(system.name)
    if system.model:
        checksum = hashlib.sha256(system.model.to_bytes()).hexdigest()[:12]
        return (
            f"a supplied model (SHA-256 {checksum}) with {system.model.lessons} adaptation "
            "examples, which classifies by prosody alone and is based on "
            f"{_SYSTEM_DESCRIPTIONS[system.name]}"
        )
    if isinstance(source, FeatureTable):
        unused = (
            f" (unused columns: {summarize_names(source.unused_columns)})"
            if source.unused_columns
            else ""
        )
        return f"a supplied table of {source.rows.shape[1]} features{unused}"
    if isinstance(source, WhisperExtractor):
        whisper = source.whisper
        return (
            f"the hidden state of layer {' and layer '.join(map(str, whisper.used_layers))} of the "
            f"encoder of {shorten_paths([whisper.source])[0]} (Radford et al., 2023), averaged "
            f"over the {'padded' if whisper.pads else 'unpadded'} clip ({whisper.width} values)"
        )
    return _SYSTEM_DESCRIPTIONS[system.name]


def _list_training_corpora(experiment: Experiment, component: str) -> list[str]:
    """Lists the training corpora of `component` in the presets that are compared.

    `component` is a key of `Model.trained_on`: "gate" for the VAD, or "tone" for the prosody
    encoder, which only the default preset has.
    """
    models = [
        system.make_event_extractor().model
        for system in experiment.compared_systems
        if system.name not in experiment.vector_sources
    ]
    models = [model for model in models if component == "gate" or model.preset == "default"]
    names = (name for model in models for name in _get_model_corpora(model, component))
    return list(dict.fromkeys(names))


def _get_model_corpora(model: Model, component: str) -> list[str]:
    """A model of format 1 has no `trained_on`. Its networks are those of the first release."""
    return (
        model.trained_on.get(component, []) if model.trained_on else list(provenance.CORPUS_TITLES)
    )


def describe_training_overlap(experiment: Experiment) -> list[str]:
    """Returns a caveat for each corpus that is both in the study and in a network's training."""
    encoder_corpora = _list_training_corpora(experiment, "tone")
    vad_corpora = _list_training_corpora(experiment, "gate")
    supplied_model, caveats = experiment.compared_systems[0].model, []
    for name, count in experiment.training_overlap.items():
        origin = f"{count} of the {len(experiment.corpus)} clips are from {_cite_corpus(name)}."
        if name in encoder_corpora:
            caveats.append(
                f"{origin} The default preset's encoder was trained on that corpus, including the "
                "test speakers, but without emotion labels. Its results may therefore be higher "
                "than on unseen audio." + (_BUNDLED_READOUT_CAVEAT if supplied_model else "")
            )
        elif name in vad_corpora:
            caveats.append(
                f"{origin} The voice activity detector was trained on that corpus, so it may "
                "detect this speech better than unseen speech."
            )
    return caveats


def compose_paragraph(experiment: Experiment, design: Iterable[str], command: str) -> str:
    """Returns the methods paragraph.

    `design` describes the data in its first item, and the protocol and metrics in the others.
    """
    data, *protocol = design
    sentences = [data]
    sentences += [
        f"'{system.name}' is {describe_system(experiment, system)}."
        for system in experiment.compared_systems
    ]
    if corpora := _list_training_corpora(experiment, "tone"):
        citations = ", ".join(map(_cite_corpus, corpora))
        sentences.append(f"The default preset's encoder was trained on {citations}.")
    libraries = ["numpy", "scipy"]
    versions = [f"Python {sys.version.split()[0]}", *(f"{n} {version(n)}" for n in libraries)]
    software = (
        f"The study was run with yeanay {get_yeanay_version()} ({', '.join(versions)}), "
        f"as: {command}"
    )
    return " ".join([*sentences, *describe_training_overlap(experiment), *protocol, software])


def _cite_corpus(name: str) -> str:
    citation = f" ({_CORPUS_CITATIONS[name]})" if name in _CORPUS_CITATIONS else ""
    return provenance.CORPUS_TITLES.get(name, name) + citation


def find_references(text: str) -> list[str]:
    """Returns the full reference for each citation in `text`."""
    return [reference for citation, reference in _REFERENCES.items() if citation in text]


def format_command(study: str, manifests: Iterable[str], options: Mapping[str, object]) -> str:
    """Returns the command line that reproduces a report whose settings are `options`."""
    arguments = ["yeanay", "study", study, *manifests]
    for name, value in options.items():
        flag = "--" + _OPTION_NAMES.get(name, name.replace("_", "-"))
        if name == "presets" and isinstance(value, list):
            arguments += ["--preset", value[0] if len(value) == 1 else "both"]
        elif value is True:
            arguments.append(flag)
        elif not (value is None or value is False or value in ("", _OMITTED_DEFAULTS.get(name))):
            for item in value if isinstance(value, list | tuple) else [value]:
                arguments += [flag, os.fspath(item) if isinstance(item, os.PathLike) else str(item)]
    return shlex.join([*arguments, "-o", "report"])
