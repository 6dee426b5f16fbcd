"""Writes SubRip (.srt) and WebVTT (.vtt) subtitles, whose text is never taken as markup."""

import html
import re
from collections.abc import Iterable

from yeanay.base.text import escape_unstorable

Cue = tuple[float, float, str]  # start, end and text

# SubRip has no escapes, so an invisible word joiner breaks whatever a player would interpret: a
# tag, an override such as {\an8}, a line break (\N), or the arrow of a timing line.
_SUBRIP_MARKUP = re.compile(r"<(?=[\s/]*[\w/>])|\{(?=\\|\w:)|\\(?=[Nnh])|--(?=>)")


def format_subrip(cues: Iterable[Cue]) -> str:
    return "".join(
        f"{number}\n{_format_times(start, end, ',')}\n{_break_markup(text)}\n\n"
        for number, (start, end, text) in enumerate(_prepare_cues(cues), 1)
    )


def format_webvtt(cues: Iterable[Cue]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_format_times(start, end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _prepare_cues(cues)
    )


def _break_markup(text: str) -> str:
    return _SUBRIP_MARKUP.sub("\\g<0>\u2060", text)


def _prepare_cues(cues: Iterable[Cue]) -> list[Cue]:
    """Puts each text on one line, since an empty line would end its cue."""
    lines = [(start, end, escape_unstorable(" ".join(text.split()))) for start, end, text in cues]
    return sorted(cue for cue in lines if cue[2])


def _format_times(start: float, end: float, decimal_mark: str) -> str:
    def format_time(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        clock = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}"
        return f"{clock}{decimal_mark}{milliseconds % 1000:03}"

    return f"{format_time(start)} --> {format_time(end)}"
