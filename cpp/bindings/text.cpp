#include "arrays.hpp"
#include "text/classifier.hpp"
#include "text/normalization.hpp"

namespace yeanay::bindings {

void bind_text(py::module_& module) {
  module.def("tokenize", &text::tokenize);
  module.def("is_punctuation", &text::is_punctuation);
  module.def("hash_token_features", &text::hash_features);
  module.def("compute_intent_probabilities", [](std::string_view utf8, std::string_view language) {
    return text::Classifier::get_builtin().classify(utf8, language);
  });
}

}  // namespace yeanay::bindings
