"""The naming game: its objects and questions, and random sequences of trials."""

# ruff: noqa: RUF001 - the questions use each language's own punctuation

import itertools
import random
from dataclasses import dataclass

from yeanay._core import Error

LANGUAGES = ("en", "de", "ja", "es", "fr", "zh")  # each tuple of texts below is in this order
_NAMING_QUESTIONS = (
    "Is this {}?",
    "Ist das {}?",
    "これは{}ですか？",
    "¿Es esto {}?",
    "Est-ce que c’est {} ?",
    "这是{}吗？",
)
# These elicit neutral speech. The last one is for the game in which every response is "na".
_NEUTRAL_QUESTIONS = (
    (
        "Where would you find this?",
        "Wo findet man so etwas?",
        "これはどこにありますか？",
        "¿Dónde se encuentra esto?",
        "Où trouve-t-on cela ?",
        "哪里能找到这个？",
    ),
    (
        "What does this look like?",
        "Wie sieht das aus?",
        "これはどんな形ですか？",
        "¿Qué aspecto tiene esto?",
        "À quoi cela ressemble-t-il ?",
        "这个是什么样子的？",
    ),
    (
        "What do you know about this?",
        "Was wissen Sie darüber?",
        "これについて教えてください。",
        "¿Qué sabe de esto?",
        "Que savez-vous à ce sujet ?",
        "关于这个，您知道些什么？",
    ),
    (
        "What colours do you see?",
        "Welche Farben sehen Sie?",
        "どんな色が見えますか？",
        "¿Qué colores ve?",
        "Quelles couleurs voyez-vous ?",
        "您看到了哪些颜色？",
    ),
    (
        "When did you last see this?",
        "Wann haben Sie das zuletzt gesehen?",
        "最後にいつ見ましたか？",
        "¿Cuándo lo vio por última vez?",
        "Quand avez-vous vu cela pour la dernière fois ?",
        "您上次看到这个是什么时候？",
    ),
    (
        "Now a flat “na”, please.",
        "Jetzt bitte ein gleichgültiges „na“.",
        "感情を込めずに「な」と言って。",
        "Ahora un «na» neutro, por favor.",
        "Maintenant un « na » neutre, s’il vous plaît.",
        "现在请平淡地说一声“na”。",
    ),
)
_GAME_NAMING_TRIALS = 10
_GAME_NEUTRAL_TRIALS = _NA_TOPIC = len(_NEUTRAL_QUESTIONS) - 1

# Each key is the id of a drawing in page/objects.svg.
OBJECTS = {
    "apple": ("an apple", "ein Apfel", "りんご", "una manzana", "une pomme", "苹果"),
    "ball": ("a ball", "ein Ball", "ボール", "una pelota", "une balle", "球"),
    "balloon": (
        "a balloon",
        "ein Luftballon",
        "風船",
        "un globo",
        "un ballon",
        "气球",
    ),
    "banana": ("a banana", "eine Banane", "バナナ", "un plátano", "une banane", "香蕉"),
    "bell": ("a bell", "eine Glocke", "ベル", "una campana", "une cloche", "铃铛"),
    "bicycle": ("a bicycle", "ein Fahrrad", "自転車", "una bicicleta", "un vélo", "自行车"),
    "boat": ("a boat", "ein Boot", "船", "un barco", "un bateau", "船"),
    "book": ("a book", "ein Buch", "本", "un libro", "un livre", "书"),
    "car": ("a car", "ein Auto", "車", "un coche", "une voiture", "汽车"),
    "carrot": ("a carrot", "eine Karotte", "にんじん", "una zanahoria", "une carotte", "胡萝卜"),
    "cat": ("a cat", "eine Katze", "猫", "un gato", "un chat", "猫"),
    "chair": ("a chair", "ein Stuhl", "いす", "una silla", "une chaise", "椅子"),
    "clock": ("a clock", "eine Uhr", "時計", "un reloj", "une horloge", "钟"),
    "cup": ("a cup", "eine Tasse", "カップ", "una taza", "une tasse", "杯子"),
    "fish": ("a fish", "ein Fisch", "魚", "un pez", "un poisson", "鱼"),
    "flower": ("a flower", "eine Blume", "花", "una flor", "une fleur", "花"),
    "glasses": (
        "a pair of glasses",
        "eine Brille",
        "めがね",
        "un par de gafas",
        "une paire de lunettes",
        "眼镜",
    ),
    "hat": ("a hat", "ein Hut", "帽子", "un sombrero", "un chapeau", "帽子"),
    "heart": ("a heart", "ein Herz", "ハート", "un corazón", "un cœur", "爱心"),
    "house": ("a house", "ein Haus", "家", "una casa", "une maison", "房子"),
    "ice-cream": ("an ice cream", "ein Eis", "アイスクリーム", "un helado", "une glace", "冰淇淋"),
    "key": ("a key", "ein Schlüssel", "鍵", "una llave", "une clé", "钥匙"),
    "moon": ("the moon", "der Mond", "月", "la luna", "la lune", "月亮"),
    "mushroom": ("a mushroom", "ein Pilz", "きのこ", "una seta", "un champignon", "蘑菇"),
    "pencil": ("a pencil", "ein Bleistift", "鉛筆", "un lápiz", "un crayon", "铅笔"),
    "scissors": (
        "a pair of scissors",
        "eine Schere",
        "はさみ",
        "un par de tijeras",
        "une paire de ciseaux",
        "剪刀",
    ),
    "star": ("a star", "ein Stern", "星", "una estrella", "une étoile", "星星"),
    "sun": ("the sun", "die Sonne", "太陽", "el sol", "le soleil", "太阳"),
    "tree": ("a tree", "ein Baum", "木", "un árbol", "un arbre", "树"),
    "umbrella": ("an umbrella", "ein Regenschirm", "傘", "un paraguas", "un parapluie", "雨伞"),
}
# A participant might accept either name for the other object, which would make the label wrong.
_CONFUSABLE_PAIRS = (
    {"ball", "balloon"},
    {"sun", "star"},
    {"sun", "flower"},
    {"moon", "banana"},
    {"hat", "bell"},
)
_MAX_STREAK = 3  # consecutive trials with the same label


@dataclass(frozen=True)
class NamingTrial:
    """The robot shows one object and names it, correctly or not. The fields are stored keys."""

    shown: str
    named: str

    def __post_init__(self) -> None:
        if not {self.shown, self.named} <= OBJECTS.keys():
            raise Error(
                f"shown and named must be the game's objects, got {self.shown!r} and {self.named!r}"
            )

    @property
    def label(self) -> str:
        """The expected feedback."""
        return "positive" if self.shown == self.named else "negative"

    def to_view(self, language: str) -> dict[str, object]:
        """Returns the JSON object that the page displays."""
        index = LANGUAGES.index(language)
        question = _NAMING_QUESTIONS[index].format(OBJECTS[self.named][index])
        return {"shown": self.shown, "named": self.named, "label": self.label, "question": question}


@dataclass(frozen=True)
class NeutralTrial:
    """A question about an object, whose response is not feedback. The fields are stored keys."""

    shown: str
    topic: int  # index of the question

    def __post_init__(self) -> None:
        if self.shown not in OBJECTS:
            raise Error(f"shown must be an object of the game, got {self.shown!r}")
        if self.topic not in range(len(_NEUTRAL_QUESTIONS)):
            raise Error(f"topic must be in [0, {len(_NEUTRAL_QUESTIONS) - 1}], got {self.topic!r}")

    @property
    def label(self) -> str:
        return "neutral"

    def to_view(self, language: str) -> dict[str, object]:
        """Returns the JSON object that the page displays."""
        question = _NEUTRAL_QUESTIONS[self.topic][LANGUAGES.index(language)]
        return {"shown": self.shown, "label": self.label, "question": question}


def validate_language(language: str) -> None:
    """Raises `Error` unless `language` is in `LANGUAGES`."""
    if language not in LANGUAGES:
        raise Error(f"language must be one of {', '.join(LANGUAGES)}, got {language!r}")


def generate_runs(object_count: int) -> tuple[list[NamingTrial], list[NamingTrial]]:
    """Returns two runs over the same `object_count` random objects.

    Half of each run is misnamed, and each object is misnamed in exactly one run.
    """
    if object_count % 2 or not 2 <= object_count <= len(OBJECTS):
        raise Error(
            f"a run needs an even number of objects from 2 to {len(OBJECTS)}, got {object_count}"
        )
    objects = random.sample(list(OBJECTS), object_count)
    first_half, second_half = objects[::2], objects[1::2]
    return _generate_run(first_half, second_half), _generate_run(second_half, first_half)


def generate_game_trials(
    has_neutral_trials: bool, is_prosody_only: bool
) -> list[NamingTrial | NeutralTrial]:
    """Returns the trials of a teaching game. With `has_neutral_trials`, every third is neutral."""
    trials: list[NamingTrial | NeutralTrial] = [*generate_runs(_GAME_NAMING_TRIALS)[0]]
    unused_objects = sorted(OBJECTS.keys() - {trial.shown for trial in trials})
    neutral_count = _GAME_NEUTRAL_TRIALS if has_neutral_trials else 0
    for topic, shown in enumerate(random.sample(unused_objects, neutral_count)):
        trials.insert(3 * topic + 2, NeutralTrial(shown, _NA_TOPIC if is_prosody_only else topic))
    return trials


def _generate_run(correctly_named: list[str], misnamed: list[str]) -> list[NamingTrial]:
    trials = [NamingTrial(name, name) for name in correctly_named]
    trials += [NamingTrial(name, _choose_wrong_name(name)) for name in misnamed]
    while True:
        random.shuffle(trials)
        streaks = itertools.groupby(trial.label for trial in trials)
        if all(len(list(streak)) <= _MAX_STREAK for _, streak in streaks):
            return trials


def _choose_wrong_name(shown: str) -> str:
    return random.choice(
        [name for name in OBJECTS if name != shown and {name, shown} not in _CONFUSABLE_PAIRS]
    )
