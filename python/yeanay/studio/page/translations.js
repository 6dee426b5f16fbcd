// The texts for participants, in each language. The robot's questions are in script.py.

export const TRANSLATIONS = {
  en: {
    name: "English",
    hello: "Hello! Shall we play?",
    ready: "Ready when you are.",
    thanks: "Thank you!",
    positive: "Yay, I got it!",
    negative: "Oh, sorry!",
    neutral: "I see.",
    asking: "The robot does not listen while it speaks.",
    namingPrompt: "Your turn. Is that right?",
    neutralPrompt: "Your turn. Just answer calmly, with no praise or correction.",
    speechDetected: "Hearing you…",
    noSpeech: "Nothing heard yet. Speak up, or check the microphone.",
    natural:
      "The robot names objects, some wrongly. Praise or correct it in your own words, " +
      "as you would a small child.",
    na:
      "The robot names objects, some wrongly. Answer with “na” alone, " +
      "and let your tone of voice tell it whether it is right.",
  },
  de: {
    name: "Deutsch",
    hello: "Hallo! Spielen wir?",
    ready: "Von mir aus kann’s losgehen.",
    thanks: "Danke!",
    positive: "Juhu, richtig!",
    negative: "Oh, Entschuldigung!",
    neutral: "Aha.",
    asking: "Der Roboter hört nicht zu, solange er spricht.",
    namingPrompt: "Sie sind dran. Stimmt das?",
    neutralPrompt: "Sie sind dran. Antworten Sie ruhig, ohne Lob oder Tadel.",
    speechDetected: "Ich höre Sie …",
    noSpeech: "Noch nichts gehört. Sprechen Sie lauter oder prüfen Sie das Mikrofon.",
    natural:
      "Der Roboter benennt Gegenstände, manchmal falsch. Sagen Sie ihm mit eigenen Worten, " +
      "ob er recht hat, so wie einem kleinen Kind.",
    na:
      "Der Roboter benennt Gegenstände, manchmal falsch. Antworten Sie nur mit „na“ " +
      "und zeigen Sie ihm allein durch den Tonfall, ob er recht hat.",
  },
  ja: {
    name: "日本語",
    hello: "こんにちは！遊ぼう！",
    ready: "いつでもどうぞ。",
    thanks: "ありがとう！",
    positive: "やった、当たった！",
    negative: "あ、ごめんなさい！",
    neutral: "なるほど。",
    asking: "ロボットは話している間、聞いていません。",
    namingPrompt: "あなたの番です。合っていますか？",
    neutralPrompt: "あなたの番です。ほめたり叱ったりせず、普通に答えてください。",
    speechDetected: "聞いています…",
    noSpeech: "まだ聞こえません。大きな声で話すか、マイクを確認してください。",
    natural:
      "ロボットが物の名前を言いますが、間違えることもあります。" +
      "小さな子どもに話すように、合っているかどうかを自由な言葉で伝えてください。",
    na:
      "ロボットが物の名前を言いますが、間違えることもあります。" +
      "「な」とだけ言って、合っているかどうかを声の調子で伝えてください。",
  },
  es: {
    name: "Español",
    hello: "¡Hola! ¿Jugamos?",
    ready: "Cuando quiera.",
    thanks: "¡Gracias!",
    positive: "¡Bien, he acertado!",
    negative: "¡Ay, perdón!",
    neutral: "Ya veo.",
    asking: "El robot no escucha mientras habla.",
    namingPrompt: "Su turno. ¿Es correcto?",
    neutralPrompt: "Su turno. Responda con calma, sin elogiar ni corregir.",
    speechDetected: "Le escucho…",
    noSpeech: "Aún no se oye nada. Hable más alto o revise el micrófono.",
    natural:
      "El robot nombra objetos y a veces se equivoca. Elógielo o corríjalo con sus propias palabras, " +
      "como a un niño pequeño.",
    na:
      "El robot nombra objetos y a veces se equivoca. Responda solo con «na» " +
      "e indíquele con el tono de voz si ha acertado.",
  },
  fr: {
    name: "Français",
    hello: "Bonjour ! On joue ?",
    ready: "Quand vous voulez.",
    thanks: "Merci !",
    positive: "Youpi, j’ai trouvé !",
    negative: "Oh, pardon !",
    neutral: "Je vois.",
    asking: "Le robot n’écoute pas pendant qu’il parle.",
    namingPrompt: "À vous. Est-ce correct ?",
    neutralPrompt: "À vous. Répondez calmement, sans féliciter ni corriger.",
    speechDetected: "Je vous entends…",
    noSpeech: "Rien d’entendu pour l’instant. Parlez plus fort ou vérifiez le micro.",
    natural:
      "Le robot nomme des objets et se trompe parfois. Félicitez-le ou corrigez-le avec vos propres mots, " +
      "comme un jeune enfant.",
    na:
      "Le robot nomme des objets et se trompe parfois. Répondez seulement « na » " +
      "et indiquez-lui par le ton de votre voix s’il a raison.",
  },
  zh: {
    name: "中文",
    hello: "你好！我们来玩吧？",
    ready: "随时可以开始。",
    thanks: "谢谢！",
    positive: "太好了，我答对了！",
    negative: "啊，对不起！",
    neutral: "原来如此。",
    asking: "机器人说话时不会听。",
    namingPrompt: "轮到您了。它说得对吗？",
    neutralPrompt: "轮到您了。请平静地回答，不要表扬或纠正。",
    speechDetected: "正在听…",
    noSpeech: "还没有听到声音。请大声一点，或检查麦克风。",
    natural: "机器人会说出物品的名称，有时会说错。请像对小孩子一样，用自己的话表扬或纠正它。",
    na: "机器人会说出物品的名称，有时会说错。请只说“na”，用语气告诉它说得对不对。",
  },
};
