#include "arrays.hpp"
#include "asr/decoder.hpp"
#include "asr/edit_distance.hpp"
#include "asr/transforms.hpp"
#include "base/check_range.hpp"

namespace yeanay::bindings {
namespace {

using namespace asr;
using Doubles = Array<double>;
using Ints = Array<std::int32_t>;
using Sums = py::array_t<double, py::array::c_style>;  // accumulated in place
using Occupancies = py::array_t<StateOccupancy, py::array::c_style>;
using Lexicon = std::vector<std::vector<std::pair<Phones, float>>>;

void check_size(const char* name, py::ssize_t size, py::ssize_t expected) {
  if (size != expected) throw make_error(name, " must be ", expected, ", got ", size);
}

void check_positive(const char* name, double value) {
  if (!(value > 0)) throw make_error(name, " must be positive, got ", value);
}

void check_shape(const char* name, const py::array& matrix, py::ssize_t row_count,
                 py::ssize_t width) {
  if (count_rows(name, matrix, width) != row_count) {
    throw make_error(name, " must have ", row_count, " rows, got ", matrix.shape(0));
  }
}

template <class T>
std::vector<T> to_vector(const Array<T>& values) {
  return {values.data(), values.data() + values.size()};
}

void check_occupancies(const Mixtures& mixtures, int frame_count, const Occupancies& occupancies) {
  for (const StateOccupancy& occupancy : as_span(occupancies)) {
    check_range("an occupancy's frame", occupancy.frame, 0, frame_count - 1);
    check_range("an occupancy's state", occupancy.state, 0, mixtures.state_count() - 1);
  }
}

std::vector<Pronunciations> to_words(Lexicon lexicon) {
  std::vector<Pronunciations> words(lexicon.size());
  for (std::size_t word = 0; word < words.size(); ++word) {
    for (auto& [phones, weight] : lexicon[word]) words[word].push_back({std::move(phones), weight});
  }
  return words;
}

Hmms make_hmms(const Ints& contexts, const Ints& roots, const Ints& links,
               const Array<bool>& members, const Doubles& self_loop_probabilities) {
  std::vector<Tying::Question> questions(count_rows("links", links, 3));
  check_shape("members", members, links.shape(0), kMaxContexts);
  for (int index = 0; index < int(questions.size()); ++index) {
    questions[index] = {links.at(index, 0), 0, links.at(index, 1), links.at(index, 2)};
    for (int bit = 0; bit < kMaxContexts; ++bit) {
      questions[index].members |= ContextSet(members.at(index, bit)) << bit;
    }
  }
  return {{to_vector(contexts), to_vector(roots), questions, int(self_loop_probabilities.size())},
          make_transitions(as_span(self_loop_probabilities))};
}

void bind_mixtures(py::module_& module) {
  py::class_<Mixtures>(module, "Mixtures")
      .def(py::init([](const Ints& sizes, const Doubles& weights, const Doubles& means,
                       const Doubles& variances) {
        check_size("means.ndim", means.ndim(), 2);
        check_shape("means", means, weights.size(), means.shape(1));
        check_shape("variances", variances, weights.size(), means.shape(1));
        return Mixtures(as_span(sizes), as_span(weights), means.data(), variances.data(),
                        int(means.shape(1)));
      }))
      .def("score",
           [](const Mixtures& self, const FloatArray& features, const Ints& selected_states) {
             const int frame_count = count_rows("features", features, self.dimension());
             const auto states = to_vector(selected_states);
             for (const int state : states) {
               check_range("a state", state, 0, self.state_count() - 1);
             }
             return to_array(without_gil([&] { return self.score(as_span(features), states); }),
                             {frame_count, selected_states.size()});
           })
      .def(
          "accumulate",
          [](const Mixtures& self, const FloatArray& features, const Occupancies& occupancies,
             Sums sums) {
            check_occupancies(self, count_rows("features", features, self.dimension()),
                              occupancies);
            check_shape("sums", sums, self.gaussian_count(), self.term_count());
            double* out = sums.mutable_data();
            without_gil([&] { self.accumulate(as_span(features), as_span(occupancies), out); });
          },
          py::arg(), py::arg(), py::arg().noconvert())
      .def("transform_statistics", [](const Mixtures& self, const FloatArray& adapted,
                                      const FloatArray& features, const Occupancies& occupancies) {
        const int dimension = self.dimension(),
                  frame_count = count_rows("adapted", adapted, dimension);
        check_occupancies(self, frame_count, occupancies);
        check_shape("features", features, frame_count, dimension);
        std::vector<double> quadratic(dimension * (dimension + 1) * (dimension + 1)),
            linear(dimension * (dimension + 1));
        without_gil([&] {
          add_transform_statistics(self, as_span(adapted), as_span(features), as_span(occupancies),
                                   quadratic.data(), linear.data());
        });
        return py::make_tuple(
            to_array(std::move(quadratic), {dimension, dimension + 1, dimension + 1}),
            to_rows(std::move(linear), dimension + 1));
      });
  module.def("solve_transform", [](const Doubles& quadratic, const Doubles& linear,
                                   double frame_count, int sweep_count) {
    const int dimension = int(linear.shape(0));
    check_positive("the row count of linear", count_rows("linear", linear, dimension + 1));
    check_size("quadratic.size", quadratic.size(), linear.size() * (dimension + 1));
    return to_rows(without_gil([&] {
                     return solve_transform(quadratic.data(), linear.data(), frame_count, dimension,
                                            sweep_count);
                   }),
                   dimension + 1);
  });
}

void bind_alignment(py::module_& module) {
  py::class_<Graph>(module, "Graph")
      .def(py::init([](const Hmms& hmms, Lexicon words) {
        return Graph(hmms.tying, to_words(std::move(words)));
      }))
      .def_property_readonly("nodes", [](const Graph& self) { return to_array(self.nodes); })
      .def_property_readonly("states", [](const Graph& self) { return to_array(self.states); });
  py::class_<Hmms>(module, "Hmms")
      .def(py::init(&make_hmms))
      .def("align", [](const Hmms& self, const Graph& graph, const FloatArray& scores,
                       bool best_only, double beam) {
        count_rows("scores", scores, graph.states.size());
        check_size("the graph's tied state count", graph.model_state_count,
                   self.tying.state_count());
        check_positive("beam", beam);
        Alignment alignment = without_gil([&] {
          return align(graph, self.transitions, as_span(scores),
                       best_only ? Paths::kBest : Paths::kAll, beam);
        });
        return py::make_tuple(alignment.log_likelihood, to_array(std::move(alignment.occupancies)));
      });
}

void bind_decoder(py::module_& module) {
  py::class_<Decoder>(module, "Decoder")
      .def(py::init([](const Hmms& hmms, Lexicon words, const FloatArray& unigrams,
                       const FloatArray& backoffs, const Ints& histories, const Ints& successors,
                       const FloatArray& pairs) {
        const Bigram bigram{to_vector(unigrams), to_vector(backoffs), to_vector(histories),
                            to_vector(successors), to_vector(pairs)};
        return Decoder(hmms, to_words(std::move(words)), bigram);
      }))
      .def(
          "decode",
          [](const Decoder& self, const FloatArray& scores, float lm_weight, float penalty,
             float beam, int max_active, int max_alternative_count) {
            count_rows("scores", scores, self.state_count());
            check_positive("lm_weight", lm_weight);
            check_positive("beam", beam);
            check_positive("max_active", max_active);
            Hypothesis best = without_gil([&] {
              return self.decode(as_span(scores),
                                 {lm_weight, penalty, beam, max_active, max_alternative_count});
            });
            py::list alternatives;
            for (WordSequence& words : best.alternatives)
              alternatives.append(to_array(std::move(words)));
            return py::make_tuple(best.score, to_array(std::move(best.words)), alternatives);
          },
          "scores"_a, "lm_weight"_a, "penalty"_a, "beam"_a, "max_active"_a,
          "max_alternative_count"_a = 0);
}

}  // namespace

void bind_asr(py::module_& module) {
  // Registering the dtypes imports NumPy, which every user of this module needs anyway.
  PYBIND11_NUMPY_DTYPE_EX(StateOccupancy, frame, "frame", node, "node", state, "state", weight,
                          "weight", self_loop_posterior, "stay");
  PYBIND11_NUMPY_DTYPE_EX(Triphone, left, "left", phone, "phone", right, "right", word_position,
                          "place");
  PYBIND11_NUMPY_DTYPE_EX(Graph::Node, triphone, "triphone", position, "position", word, "word",
                          variant, "variant", column, "column", first_arc, "first_arc", last_arc,
                          "last_arc", max_successor, "reach");
  PYBIND11_NUMPY_DTYPE(TimedWord, word, start, end, posterior);
  module.attr("VISIT") = py::dtype::of<StateOccupancy>();
  module.attr("PHONE_STATES") = kStatesPerPhone;
  module.attr("MAX_CONTEXTS") = kMaxContexts;
  bind_mixtures(module);
  bind_alignment(module);
  bind_decoder(module);
  module.def("count_edits", [](const Ints& reference, const Ints& hypothesis) {
    const EditCounts edits = count_edits(as_span(reference), as_span(hypothesis));
    return py::make_tuple(edits.substitutions, edits.deletions, edits.insertions);
  });
}

}  // namespace yeanay::bindings
