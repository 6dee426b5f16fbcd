#include "malformed_models.hpp"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "listening/clips.hpp"
#include "reservoir/weights.hpp"
#include "yeanay/yeanay.hpp"

namespace yeanay::testing {
namespace {

using storage::Archive;
using storage::Dtype;
using storage::Shape;
using storage::Tensor;

template <class T>
T choose(std::mt19937& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

std::size_t count_elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t(1), std::multiplies<>());
}

std::string make_settings(const std::string& preset, int labels, const std::string& lessons = "0") {
  std::string names = R"("positive")";
  for (int label = 1; label < labels; ++label) {
    names += label == 1 ? R"(,"negative")" : ",\"label " + std::to_string(label) + '"';
  }
  return R"({"preset":")" + preset + R"(","threshold":0.5,"lessons":)" + lessons +
         R"(,"labels":[)" + names + "]}";
}

struct Builder {
  /// Adds a tensor of uniform random values in [low, high).
  void put(const std::string& name, const Shape& shape, float low = -0.1f, float high = 0.1f) {
    std::vector<float> values(count_elements(shape));
    for (float& value : values) value = low + (high - low) * float(random() % 1000) / 1000;
    archive.put(name, {shape, values.data()});
  }

  /// Returns each layer's width.
  std::vector<int> put_convolutions(const std::string& name, int inputs) {
    std::vector<int> widths, dilations(1 + random() % 3);
    for (int& dilation : dilations) {
      dilation = choose(random, {1, 2, 64});
      const std::string layer = name + "." + std::to_string(widths.size());
      const int width = widths.empty() ? 16 : choose(random, {16, 32});
      const Shape shape{widths.empty() ? 1 : choose(random, {1, 2, 8}), inputs, width};
      std::string bytes(count_elements(shape), 0);
      for (char& byte : bytes) byte = char(random());
      archive.put(layer + ".weights", {Dtype::kI8, shape, bytes});
      put(layer + ".scales", {width}, 0, 0.002f);
      put(layer + ".bias", {width});
      widths.push_back(inputs = width);
    }
    archive.put(name + ".dilations", {{int(dilations.size())}, dilations.data()});
    return widths;
  }

  void put_reservoir(int inputs, int neurons, int outputs) {
    const auto weights = reservoir::Weights::generate(inputs, neurons, outputs, {});
    const int blocks = weights.block_count(), runs = weights.runs_per_block();
    archive.put("reservoir.offsets", {{blocks, runs}, weights.offsets.data()});
    archive.put("reservoir.weights", {{blocks, runs, kernels::kLanes}, weights.values.data()});
    put("reservoir.bias", {neurons});
    put("reservoir.leak", {neurons}, 0.1f, 1);
  }

  void put_default_preset(int labels, int neurons) {
    const auto widths = put_convolutions("encoder", 4 * signal::LevelNormalizer::kWidth);
    const int tapped = random() % widths.size(), dimensions = choose(random, {1, 4, 15, 16});
    archive.put("encoder.tapped", {{}, &tapped});
    put_reservoir(widths[tapped], neurons, 0);
    const int size = 2 * (widths.back() + widths[tapped] + neurons);
    put("projection.weights", {size, dimensions});
    put("projection.scales", {size});
    put("projection.bias", {dimensions});
    put("population.means", {labels, dimensions}, -1, 1);
    put("population.sharpness", {2}, 0.5f, 1);
    for (const std::string name : {"offset", "deviation", "new_label"}) {
      put("population." + name + "_variance", {dimensions}, 0.1f, 1);
    }
  }

  /// The words "ab" and "b", and the unknown word.
  void put_word_graph() {
    archive.put("graph.en.words", {Dtype::kI8, {6}, std::string("\nab\nb\n")});
    put("graph.en.word_log_odds", {3});
    for (const auto& [name, values] :
         std::map<std::string, std::vector<std::int32_t>>{{"arc_ends", {2, 2, 2, 2, 3}},
                                                          {"arc_phones", {1, 2, 2}},
                                                          {"arc_targets", {4, 3, 2}},
                                                          {"arc_costs", {0, 8, 0}},
                                                          {"context_words", {0, 0, 1, 2}},
                                                          {"backoff_states", {0, 0, 0, 0}},
                                                          {"backoff_costs", {0, 1, 2, 3}},
                                                          {"end_costs", {0, 1, 2, 3}}}) {
      archive.put("graph.en." + name, {{std::ssize(values)}, values.data()});
    }
  }

  /// Three phones, a depthwise layer, and a short list of phrases.
  void put_acoustic_component() {
    const auto put_layer = [&](const std::string& name, int inputs) {
      std::string bytes(inputs * 16, 0);
      for (char& byte : bytes) byte = char(int(random() % 65) - 32);
      archive.put(name + ".weights", {Dtype::kI8, {1, inputs, 16}, bytes});
      put(name + ".scales", {16}, 0, 0.015f);
      put(name + ".bias", {16});
    };
    const int ones[] = {1, 1}, layer_config[] = {1, 0, 2, 1};
    for (const auto& [name, inputs] :
         {std::pair<std::string, int>{"words.phones", 4 * signal::LevelNormalizer::kWidth},
          {"words.voice", 16},
          {"words.print", 32},
          {"speller", 224}}) {
      put_layer(name + ".0", inputs);
      archive.put(name + ".dilations", {{1 + (name == "words.phones")}, ones});
    }
    put("words.phones.1.depthwise", {7, 16});
    put("words.phones.1.bias", {16});
    archive.put("words.phones.wiring", {{2, 2}, layer_config});
    archive.put("words.voice.rounds", {{}, ones});
    archive.put("words.voice_taps", {{1}, ones});
    for (const std::string name :
         {"slope", "allowance", "allowance_per_phone", "best_path_share", "extra_word",
          "opening_share", "pause_steps", "head_start", "unpractised", "commonest", "expected",
          "own_distance", "confirms"}) {
      archive.put_scalar("match." + name, 2);
    }
    for (const std::string name : {"threshold", "per_octave", "familiar", "strange"}) {
      archive.put_scalar("naming." + name, name == "strange" ? 0.2 : 0.1);
    }
    if (random() % 2) put_word_graph();
    archive.settings.insert(1, R"("language":"en","phrases":{"positive":["/ab/"]},"vocabulary":{
      "phones":["","a","b"],"signs":{"a":[1],"b":[2]," ":[]},"languages":{"en":{
      "phrases":{"negative":["ba /ba/"]},"openers":["/a/"],"sequels":["/b/"],
      "negators":["/b/"],"decoys":["/bab/"]}}},)");
  }

  void put_paper_preset(int labels, int neurons) {
    const int features = 51, outputs = labels == 2 ? 4 : labels + 1;
    put_reservoir(features, neurons, outputs);
    put("readout", {outputs, neurons});
    put("input.centre", {features});
    put("input.scale", {features});
    for (const char* name : {"gain", "momentum"}) archive.put_scalar(name, 1e-4);
    for (const char* name : {"passes", "teacher_forcing"}) archive.put_scalar(name, 1);
  }

  std::mt19937& random;
  Archive archive;
};

}  // namespace

Archive make_small_model(std::mt19937& random) {
  const bool is_paper = random() % 2;
  const int labels = choose(random, {2, 3, 3, 17, 64}), neurons = choose(random, {1, 15, 16, 33});
  Builder builder{random, {"feedback", make_settings(is_paper ? "paper" : "default", labels), {}}};
  const int width = builder.put_convolutions("gate", 2 * signal::LevelNormalizer::kWidth).back();
  builder.put("gate.head.weights", {width, 2});
  builder.put("gate.head.bias", {2});
  for (const std::string name : {"opens", "holds", "confirms", "suggests"}) {
    builder.archive.put_scalar("gate." + name, -1e6);
  }
  is_paper ? builder.put_paper_preset(labels, neurons)
           : builder.put_default_preset(labels, neurons);
  const bool has_acoustic_component = !is_paper && random() % 2;
  if (has_acoustic_component) builder.put_acoustic_component();
  const Model model = Model::from_bytes(storage::serialize(builder.archive));
  if (random() % 2) return builder.archive;
  // Teaching adds the adaptation tensors.
  const std::vector<float> silence(3200);
  const Event event = model.classify(silence.data(), silence.size(), 16000);
  return storage::parse(model
                            .teach(event, "positive", Rule::kRidge,
                                   has_acoustic_component && random() % 2 ? "anna" : "")
                            .to_bytes(),
                        "feedback");
}

void mutate(Archive& archive, std::mt19937& random) {
  if (archive.tensors.empty()) return;
  const auto selected = std::next(archive.tensors.begin(), random() % archive.tensors.size());
  Tensor& tensor = selected->second;
  Shape shape = tensor.shape();
  Dtype dtype = tensor.dtype();
  std::string bytes(tensor.bytes());
  const std::size_t count = count_elements(shape);
  switch (random() % 8) {
    case 0:
      archive.tensors.erase(selected);
      return;
    case 1:
      archive.settings = make_settings(choose(random, {"default", "paper", ""}),
                                       choose(random, {1, 2, 3, 17, 64, 65}),
                                       choose(random, {"0", "-1", "1e99", "18446744073709551615"}));
      return;
    case 2:
      if (shape.empty() || count > 10000) return;
      shape[random() % shape.size()] = choose(random, {0, 1, 9, 16, 17, 65, 257});
      break;
    case 3:
      dtype = choose(random, {Dtype::kF64, Dtype::kF32, Dtype::kF16, Dtype::kI32, Dtype::kI8});
      break;
    default:  // an extreme value, in one element or in all
      if (count == 0) return;
      const std::int32_t integer =
          choose(random, {-1, 0, 1, 64, 65, 1 << 20, INT32_MAX, INT32_MIN});
      const double real = choose<double>(random, {0, -1, 1e-42, 1e6, 9e29, -9e29, INFINITY, NAN});
      dtype = dtype == Dtype::kI32 ? dtype : Dtype::kF64;
      if (dtype != tensor.dtype()) bytes.assign(count * sizeof real, 0);
      const std::size_t size = storage::dtype_size(dtype),
                        first = random() % 2 * (random() % count);
      for (std::size_t index = first; index < (first ? first + 1 : count); ++index) {
        std::memcpy(&bytes[index * size], size == sizeof real ? (const void*)&real : &integer,
                    size);
      }
  }
  bytes.resize(count_elements(shape) * storage::dtype_size(dtype));
  tensor = Tensor(dtype, shape, bytes);
}

std::string with_valid_checksum(std::string file) {
  constexpr std::size_t kChecksumOffset =
      8 + std::string_view(R"({"__metadata__":{"checksum":")").size();
  char digits[17];
  if (file.size() < kChecksumOffset + 16) return file;
  const unsigned long long sum = storage::checksum(std::string(file).erase(kChecksumOffset, 16));
  std::snprintf(digits, sizeof digits, "%016llx", sum);
  return file.replace(kChecksumOffset, 16, digits);
}

bool exercise_model(std::string_view file) {
  static const auto sawtooth = [] {
    std::vector<float> samples(3200);
    for (std::size_t index = 0; index < samples.size(); ++index)
      samples[index] = (index % 80) * 0.01f - 0.4f;
    return samples;
  }();
  try {
    const Model model = Model::from_bytes(file);
    listening::compute_frame_outputs(model.data(), sawtooth, 16000);
    Stream stream(model, 16000);
    stream.push(sawtooth.data(), sawtooth.size());
    for (const Event& event : stream.finish()) {
      stream.teach(event, model.labels()[0]);
      stream.teach(event, model.labels().back(), Rule::kMomentum);
      const bool can_add_label = model.preset() == "default" && model.labels().size() < kMaxLabels;
      if (can_add_label) stream.teach(event, "a new label");
      stream.model().classify(event);
    }
    Model::from_bytes(stream.model().to_bytes());
    if (model.data().acoustic) {
      model.with_language("en");
      try {
        model.with_phrases({{"positive", {"typed"}}});
      } catch (const Error&) {  // a random G2P network may predict no phones
      }
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace yeanay::testing
