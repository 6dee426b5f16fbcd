#include "kws/g2p.hpp"

#include <algorithm>

#include "base/make_error.hpp"

namespace yeanay::kws {
namespace {

// For each letter, the input is a one-hot window of kWindowSize graphemes that starts there, and
// the output is CTC logits for kFramesPerLetter frames.
constexpr int kWindowSize = 8, kFramesPerLetter = 3;
// Graphemes 0 to 25 are the letters.
constexpr int kApostrophe = 26, kEndOfWord = 27, kGraphemeCount = 28;

}  // namespace

G2p::G2p(const storage::Archive& archive, int phone_count)
    : layers_(archive, "speller", kWindowSize * kGraphemeCount), phone_count_(phone_count) {
  if (const int width = layers_.width(layers_.last_layer());
      width < kFramesPerLetter * phone_count) {
    throw make_error("invalid model: the G2P network 'speller' has ", width, " outputs, but ",
                     phone_count, " phones require at least ", kFramesPerLetter * phone_count);
  }
}

Phones G2p::predict_phones(std::string_view text) const {
  Phones phones;
  std::vector<int> graphemes;
  while (!text.empty()) {
    const std::string character = pop_utf8_character(text);
    if (const char lowercase = character[0] | 0x20; lowercase >= 'a' && lowercase <= 'z') {
      graphemes.push_back(lowercase - 'a');
    } else if (character == "'" || character == "’") {
      graphemes.push_back(kApostrophe);
    } else if (std::string_view(" ,.;:!?-\"").find(character) != text.npos) {
      append_word_phones(graphemes, phones);
      graphemes.clear();
    } else {
      throw make_error("'", character,
                       "' is not an English letter; write numbers out, and give other languages "
                       "in IPA between slashes, as in \"nein /naɪn/\"");
    }
  }
  append_word_phones(graphemes, phones);
  return phones;
}

void G2p::append_word_phones(std::span<const int> graphemes, Phones& phones) const {
  neural::StreamingNetwork network(layers_, 1);
  for (std::size_t start = 0; start < graphemes.size(); ++start) {
    float* const input = network.next_input();
    std::fill_n(input, kWindowSize * kGraphemeCount, 0.0f);
    for (std::size_t offset = 0; offset < kWindowSize; ++offset) {
      const std::size_t index = start + offset;
      input[offset * kGraphemeCount + (index < graphemes.size() ? graphemes[index] : kEndOfWord)] =
          1;
    }
    network.enqueue();
    network.run();
    for (int frame = 0; frame < kFramesPerLetter; ++frame) {
      const float* const logits = network.output(layers_.last_layer(), 0) + frame * phone_count_;
      const auto phone = std::max_element(logits, logits + phone_count_) - logits;
      if (phone != 0) append_phone(phones, std::uint8_t(phone));
    }
  }
}

}  // namespace yeanay::kws
