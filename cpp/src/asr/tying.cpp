#include "asr/tying.hpp"

#include <algorithm>
#include <cmath>

#include "base/check_range.hpp"

namespace yeanay::asr {

Tying::Tying(std::vector<int> contexts, std::vector<int> roots, std::vector<Question> questions,
             int state_count)
    : contexts_(std::move(contexts)),
      roots_(std::move(roots)),
      questions_(std::move(questions)),
      state_count_(state_count) {
  if (contexts_.empty() || roots_.size() != contexts_.size() * kStatesPerPhone) {
    throw make_error("malformed decision tree: ", roots_.size(), " roots for ", contexts_.size(),
                     " phones; expected at least one phone and ", kStatesPerPhone,
                     " roots per phone");
  }
  const int question_count = int(questions_.size());
  const auto check_link = [&](int link, int parent) {
    if (link < 0 ? ~link < state_count_ : link > parent && link < question_count) return;
    throw make_error("malformed decision tree: link ", link, " must be a question in (", parent,
                     ", ", question_count, ") or the complement of a state in [0, ", state_count_,
                     ")");
  };
  for (std::size_t phone = 0; phone < contexts_.size(); ++phone) {
    // Only the silence phone has the silence context.
    const bool is_silence = phone == kSilence;
    check_range("malformed decision tree: the context of phone " + std::to_string(phone),
                contexts_[phone], is_silence ? kSilence : kSilence + 1,
                is_silence ? kSilence : kMaxContexts - 1);
    context_count_ = std::max(context_count_, contexts_[phone] + 1);
  }
  for (const int root : roots_) check_link(root, -1);
  for (int index = 0; index < question_count; ++index) {
    const Question& question = questions_[index];
    check_range("malformed decision tree: a question's attribute", question.attribute, 0, 2);
    check_link(question.yes, index);
    check_link(question.no, index);
  }
}

Hmm Tying::hmm(const Triphone& triphone) const {
  const int attributes[] = {triphone.left, triphone.right, triphone.word_position};
  Hmm states;
  for (int position = 0; position < kStatesPerPhone; ++position) {
    int link = roots_[triphone.phone * kStatesPerPhone + position];
    while (link >= 0) {
      const Question& question = questions_[link];
      link =
          contains(question.members, attributes[question.attribute]) ? question.yes : question.no;
    }
    states[position] = ~link;
  }
  return states;
}

void Tying::validate_pronunciations(const Pronunciations& pronunciations) const {
  if (pronunciations.empty()) throw Error("a word must have at least one pronunciation");
  for (const Pronunciation& variant : pronunciations) {
    if (variant.phones.empty()) throw Error("a pronunciation must have at least one phone");
    if (!std::isfinite(variant.log_weight)) {
      throw make_error("a pronunciation's log_weight must be finite, got ", variant.log_weight);
    }
    for (const int phone : variant.phones) {
      check_range("a pronunciation's phone id", phone, kSilence + 1, int(contexts_.size()) - 1);
    }
  }
}

Transitions make_transitions(std::span<const double> self_loop_probabilities) {
  Transitions transitions;
  for (const double self_loop : self_loop_probabilities) {
    if (!(self_loop > 0 && self_loop < 1)) {
      throw make_error("a self-loop probability must be in (0, 1), got ", self_loop);
    }
    transitions.push_back({float(std::log(self_loop)), float(std::log1p(-self_loop))});
  }
  return transitions;
}

}  // namespace yeanay::asr
