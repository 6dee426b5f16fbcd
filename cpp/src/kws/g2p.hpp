// Grapheme-to-phoneme (G2P) conversion for English.
#pragma once

#include "kws/phone_set.hpp"
#include "neural/network.hpp"

namespace yeanay::kws {

/// The network in a model's "speller." tensors.
class G2p {
 public:
  /// `phone_count` includes the CTC blank.
  G2p(const storage::Archive& archive, int phone_count);

  /// Throws an Error if `text` has anything but ASCII letters, apostrophes, spaces and punctuation.
  Phones predict_phones(std::string_view text) const;

 private:
  void append_word_phones(std::span<const int> graphemes, Phones& phones) const;

  neural::Network layers_;
  int phone_count_;
};

}  // namespace yeanay::kws
