"""The built-in phrases. Each entry is a text followed by its pronunciations in IPA."""

from typing import Any

_PHRASES = {
    "en": {
        "positive": """
            yes /jɛs/, yeah /jɛə/ /jæ/ /jɛ/, yep /jɛp/, yup /jʌp/, uh-huh /ʌhʌ/, good /ɡʊd/,
            good job /ɡʊd dʒɑb/, good work /ɡʊd wɜk/, good robot /ɡʊd ɹoʊbɑt/,
            very good /vɛɹi ɡʊd/, great /ɡɹeɪt/, great job /ɡɹeɪt dʒɑb/, well done /wɛl dʌn/,
            nice /naɪs/, nice job /naɪs dʒɑb/, nice work /naɪs wɜk/, very nice /vɛɹi naɪs/,
            that's right /ðæts ɹaɪt/, that's it /ðæts ɪt/, that's good /ðæts ɡʊd/,
            that's great /ðæts ɡɹeɪt/, that's correct /ðæts kɜɹɛkt/, correct /kɜɹɛkt/ /kəɹɛkt/,
            perfect /pɜfɛkt/ /pɜfɪkt/, excellent /ɛksələnt/, exactly /ɛɡzæktli/ /ɪɡzæktli/,
            awesome /ɔsəm/ /ɑsəm/, wonderful /wʌndɜfəl/, brilliant /bɹɪliənt/ /bɹɪljənt/,
            thank you /θæŋk ju/, you got it /ju ɡɑt ɪt/, that's perfect /ðæts pɜfɪkt/,
            not bad /nɑt bæd/ /nɑt bæt/ /nɑt bat/
        """,
        "negative": """
            no /noʊ/, nope /noʊp/, nah /nɑ/ /næ/, no way /noʊ weɪ/, uh-uh /ʌʔʌ/,
            wrong /ɹɔŋ/ /ɹɑŋ/, that's wrong /ðæts ɹɔŋ/ /ðæts ɹɑŋ/, wrong one /ɹɔŋ wʌn/,
            not that /nɑt ðæt/, not that one /nɑt ðæt wʌn/, not this one /nɑt ðɪs wʌn/,
            not like that /nɑt laɪk ðæt/, not good /nɑt ɡʊd/, no good /noʊ ɡʊd/,
            not right /nɑt ɹaɪt/, not quite /nɑt kwaɪt/, that's not right /ðæts nɑt ɹaɪt/,
            that's not it /ðæts nɑt ɪt/, that's not good /ðæts nɑt ɡʊd/,
            incorrect /ɪŋkɜɹɛkt/ /ɪnkəɹɛkt/, bad /bæd/, bad robot /bæd ɹoʊbɑt/,
            that's bad /ðæts bæd/, stop /stɑp/, stop it /stɑp ɪt/, stop that /stɑp ðæt/,
            don't do that /doʊnt du ðæt/, try again /tɹaɪ əɡɛn/, not great /nɑt ɡɹeɪt/,
            not very good /nɑt vɛɹi ɡʊd/, that's no good /ðæts noʊ ɡʊd/, not correct /nɑt kɜɹɛkt/,
            that's not correct /ðæts nɑt kɜɹɛkt/, that's incorrect /ðæts ɪŋkɜɹɛkt/,
            that isn't right /ðæt ɪzənt ɹaɪt/, that's the wrong one /ðæts ðə ɹɔŋ wʌn/,
            no thank you /noʊ θæŋk ju/
        """,
    },
    "de": {
        "positive": """
            ja /ja/, jawohl /javol/, genau /ɡənaʊ/, ja genau /ja ɡənaʊ/, richtig /ʁɪçtɪç/ /ʁɪçtɪk/,
            gut /ɡut/, sehr gut /zeɐ ɡut/ /zeʁ ɡut/, gut gemacht /ɡut ɡəmaxt/, gut so /ɡut zo/,
            super /zupɐ/, prima /pʁima/, toll /tɔl/, klasse /klasə/,
            perfekt /pɛɐfɛkt/ /pɛʁfɛkt/, stimmt /ʃtɪmt/, das stimmt /das ʃtɪmt/,
            das ist richtig /das ɪst ʁɪçtɪç/, wunderbar /vʊndɐbaɐ/, danke /daŋkə/
        """,
        "negative": """
            nein /naɪn/, nee /ne/, nö /nø/, falsch /falʃ/, das ist falsch /das ɪst falʃ/,
            nicht gut /nɪçt ɡut/, nicht so /nɪçt zo/, so nicht /zo nɪçt/, das nicht /das nɪçt/,
            nicht richtig /nɪçt ʁɪçtɪç/, stimmt nicht /ʃtɪmt nɪçt/,
            das stimmt nicht /das ʃtɪmt nɪçt/, schlecht /ʃlɛçt/, stopp /ʃtɔp/, halt /halt/,
            hör auf /høɐ aʊf/ /høʁ aʊf/, lass das /las das/
        """,
    },
    "ja": {
        "positive": """
            はい /hai/ /haɪ/, うん /un/ /uŋ/, そう /so/, そうそう /soso/, そうです /sodes/ /sodesu/,
            そうだよ /sodajo/, いいね /ine/, いいよ /ijo/, 正解 /sekai/ /seikai/, すごい /suɡoi/,
            上手 /dʑozu/, よくできました /joku dekimaɕta/, よし /joɕi/, ありがとう /aɾiɡato/
        """,
        "negative": """
            ちがう /tɕiɡau/, いいえ /ie/, いや /ija/, ちがうよ /tɕiɡaujo/, ちがいます /tɕiɡaimas/,
            だめ /dame/, だめだよ /damedajo/, やめて /jamete/, そうじゃない /sodʑanai/,
            それじゃない /soɾedʑanai/, まちがい /matɕiɡai/, よくない /jokunai/
        """,
    },
    "es": {
        "positive": """
            sí /si/, bien /bjen/, muy bien /mui bjen/, bien hecho /bjen etʃo/, eso es /eso es/,
            exacto /eksakto/, correcto /korekto/, perfecto /peɾfekto/, genial /xenjal/,
            excelente /ekselente/ /eksθelente/, estupendo /estupendo/, bravo /bɾabo/,
            buen trabajo /bwen tɾabaxo/, está bien /esta bjen/, gracias /ɡɾasjas/ /ɡɾaθjas/
        """,
        "negative": """
            no /no/, mal /mal/, muy mal /mui mal/, está mal /esta mal/, así no /asi no/,
            eso no /eso no/, ese no /ese no/, incorrecto /inkorekto/, no es eso /no es eso/,
            no está bien /no esta bjen/, para /paɾa/, basta /basta/, no gracias /no ɡɾasjas/
        """,
    },
    "fr": {
        "positive": """
            oui /wi/, ouais /wɛ/, bien /bjɛn/ /bjæ/, très bien /tʁɛ bjɛn/ /tʁɛ bjæ/,
            c'est ça /sɛ sa/,
            c'est bien /sɛ bjɛn/ /sɛ bjæ/, bien joué /bjɛ ʒwe/, bravo /bʁavo/, super /sypɛʁ/,
            parfait /paʁfɛ/, exactement /ɛɡzaktəmɑ/, génial /ʒenjal/, voilà /vwala/, merci /mɛʁsi/
        """,
        "negative": """
            non /nɔ/ /no/, pas ça /pa sa/, pas comme ça /pa kɔm sa/, pas bien /pa bjɛn/ /pa bjæ/,
            c'est faux /sɛ fo/, faux /fo/, mauvais /movɛ/, pas du tout /pa dy tu/, arrête /aʁɛt/,
            stop /stɔp/, c'est pas ça /sɛ pa sa/, non merci /nɔ mɛʁsi/
        """,
    },
    "zh": {
        "positive": """
            对 /dwei/ /twei/, 对了 /dwei lə/, 是的 /ʂɜ də/, 很好 /hən hau/, 不错 /bu tswo/,
            没错 /mei tswo/, 真棒 /dʒən baŋ/, 太棒了 /tai baŋ lə/, 做得好 /dzwo də hau/,
            谢谢 /ɕjɛ ɕjɛ/
        """,
        "negative": """
            不对 /bu dwei/ /bu twei/, 不是 /bu ʂɜ/, 不行 /bu ɕiŋ/, 不好 /bu hau/, 不要 /bu jau/,
            错了 /tswo lə/, 不是这个 /bu ʂɜ dʒə ɡə/, 别这样 /bjɛ dʒə jaŋ/, 停 /tiŋ/
        """,
    },
}


def _split_entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry]


def build_language_settings() -> dict[str, Any]:
    """Returns each language's phrases, under the keys of the model file."""
    return {
        language: {
            "phrases": {label: _split_entries(text) for label, text in phrases.items()},
            # The word graphs replace these lists, which the models of release 0.2.0 have.
            **{key: [] for key in ("openers", "sequels", "negators", "decoys")},
        }
        for language, phrases in _PHRASES.items()
    }
