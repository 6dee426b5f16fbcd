#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace yeanay::asr {

inline constexpr int kStatesPerPhone = 3;  // HMM states per phone, left to right
inline constexpr int kSilence = 0;         // the phone id and the context id of silence
inline constexpr int kMaxContexts = 64;    // so that a ContextSet fits in 64 bits

using ContextSet = std::uint64_t;
using Hmm = std::array<std::int32_t, kStatesPerPhone>;  // tied states
using Phones = std::vector<std::int32_t>;

constexpr bool contains(ContextSet set, int context) { return set >> context & 1; }

/// A phone with its left and right contexts. `word_position` is 0 inside a word, 1 at its start, 2
/// at its end, and 3 for a word of one phone.
struct Triphone {
  std::int32_t left, phone, right, word_position;
};

inline int get_word_position(std::size_t index, std::size_t length) {
  return (index == 0) + 2 * (index + 1 == length);
}

struct Pronunciation {
  Phones phones;
  float log_weight;
};
using Pronunciations = std::vector<Pronunciation>;

/// State tying: decision trees that map any triphone, including unseen ones, to tied states.
class Tying {
 public:
  /// Tests whether an attribute (0: left context, 1: right context, 2: word position) is in
  /// `members`. A link >= 0 is the index of a later question; a negative link is the tied state
  /// ~link.
  struct Question {
    int attribute;
    ContextSet members;
    int yes, no;
  };

  /// `contexts[phone]` is the phone's context class, and `roots` is [phones][kStatesPerPhone].
  /// Throws an Error unless every path ends in a state in [0, state_count).
  Tying(std::vector<int> contexts, std::vector<int> roots, std::vector<Question> questions,
        int state_count);

  int state_count() const { return state_count_; }
  int context_count() const { return context_count_; }
  int context(int phone) const { return contexts_[phone]; }
  Hmm hmm(const Triphone& triphone) const;
  Hmm silence() const { return hmm({kSilence, kSilence, kSilence, 0}); }

  /// Throws an Error unless there is at least one pronunciation and all phones are valid
  /// non-silence phones.
  void validate_pronunciations(const Pronunciations& pronunciations) const;

 private:
  std::vector<int> contexts_, roots_;
  std::vector<Question> questions_;
  int state_count_, context_count_ = 0;
};

/// The log probabilities of a state's self-loop and of its forward transition.
struct Transition {
  float self_loop, forward;
};
using Transitions = std::vector<Transition>;

/// Throws an Error unless each self-loop probability is in (0, 1).
Transitions make_transitions(std::span<const double> self_loop_probabilities);

struct Hmms {
  Tying tying;
  Transitions transitions;
};

}  // namespace yeanay::asr
