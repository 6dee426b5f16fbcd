"""The commands of `yeanay study`."""

import typer

from yeanay.cli import affect_asr, feedback_studies

app = typer.Typer(help="Run a study on your corpus, and write its report.", no_args_is_help=True)
app.command()(feedback_studies.speaker_dependent)
app.command()(feedback_studies.speaker_independent)
app.command()(feedback_studies.transfer)
app.command()(feedback_studies.features)
app.command()(feedback_studies.cross_culture)
app.command()(feedback_studies.cross_corpus)
app.command()(feedback_studies.regression)
app.command()(feedback_studies.teaching)
app.command()(affect_asr.affect_asr)
