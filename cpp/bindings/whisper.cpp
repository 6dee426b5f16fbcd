#include <pybind11/stl/filesystem.h>

#include "storage/file.hpp"
#include "tensors.hpp"
#include "whisper/network.hpp"
#include "yeanay/transcriber.hpp"

namespace yeanay::bindings {
namespace {

using namespace whisper;

std::span<const float> view_window(const FloatArray& samples) {
  if (samples.size() > kMaxSamples) {
    throw make_error("samples must have at most ", kMaxSamples, " values, got ", samples.size());
  }
  return as_span(samples);
}

/// Encodes a clip with its full padding, and returns (blocks, kMaxPositions, 2 * dim) keys and
/// values. Conversion averages them into the padding cache.
FloatArray encode_padded(const storage::Archive& weights, const FloatArray& samples) {
  const Config config(weights.settings);
  const auto window = view_window(samples);
  std::vector<float> key_values;
  const auto append = [&](const float* rows, int stride) {
    for (int row = 0; row < kMaxPositions; ++row, rows += stride) {
      key_values.insert(key_values.end(), rows, rows + 2 * config.dim);
    }
  };
  without_gil([&] {
    const kernels::FlushDenormals flush;
    Workspace workspace;
    const float* const encoded =
        Encoder(weights, config)
            .encode(window, {kMaxPositions, Level::kNormalized, nullptr, append}, workspace.encoder,
                    workspace.scratch);
    whisper::Decoder(weights, config)
        .accept_audio(encoded, kMaxPositions, workspace.decoder, workspace.scratch, append);
  });
  return to_array(std::move(key_values),
                  {config.encoder_layers + config.decoder_layers, kMaxPositions, 2 * config.dim});
}

/// The encoder in a weights file, which need not hold the decoder.
struct MappedEncoder {
  explicit MappedEncoder(const std::filesystem::path& path)
      : archive(storage::map_archive(path, Network::kWeightsKind)),
        config(archive.settings),
        encoder(archive, config) {}

  /// Uses Whisper's own levels, and no padding cache.
  FloatArray extract_states(const FloatArray& samples, const std::vector<int>& layers) const {
    const auto window = view_window(samples);
    const int position_count = std::max(int(window.size() / kPositionSamples), 1);
    auto states = without_gil(
        [&] { return encoder.extract_states(window, {position_count, Level::kAbsolute}, layers); });
    return to_array(std::move(states), {position_count, std::ssize(layers), config.dim});
  }

  const storage::Archive archive;
  const EncoderConfig config;
  const Encoder encoder;
};

FloatArray extract_padded_states(const Transcriber& transcriber, const FloatArray& samples,
                                 const std::vector<int>& layers) {
  if (layers.empty()) throw Error("layers must not be empty");
  const Network& network = transcriber.network();
  const auto window = view_window(samples);
  auto states = without_gil([&] { return network.extract_states(window, layers); });
  const py::ssize_t dim = network.config().dim;
  const py::ssize_t position_count = std::ssize(states) / (std::ssize(layers) * dim);
  return to_array(std::move(states), {position_count, std::ssize(layers), dim});
}

FloatArray score_encoded_texts(const Transcriber& transcriber, const FloatArray& encoded,
                               const std::vector<std::string>& texts, const std::string& language) {
  const Network& network = transcriber.network();
  count_rows("encoded", encoded, network.config().dim);
  return to_array(
      without_gil([&] { return network.score_texts(as_span(encoded), texts, language); }));
}

}  // namespace

void bind_whisper(py::module_& module) {
  py::class_<EncoderConfig>(module, "WhisperEncoderConfig")
      .def(py::init<const std::string&>())
      .def_readonly("checksum", &EncoderConfig::checksum)
      .def_readonly("dim", &EncoderConfig::dim)
      .def_readonly("encoder_layers", &EncoderConfig::encoder_layers);
  py::class_<Config, EncoderConfig>(module, "WhisperConfig").def(py::init<const std::string&>());
  module.def("write_mapped_archive", [](const std::filesystem::path& path, std::string kind,
                                        std::string settings, const Tensors& tensors) {
    const std::string bytes =
        storage::serialize({kind, settings, to_archive(tensors).tensors}, storage::kMaxMappedBytes);
    storage::replace_file(path, bytes, storage::Access::kOwnerOnly);
  });
  py::class_<storage::Archive>(module, "WhisperWeights")
      .def(py::init([](const std::filesystem::path& path) {
        return storage::map_archive(path, Network::kWeightsKind);
      }))
      .def("encode_padded", &encode_padded);
  py::class_<MappedEncoder>(module, "WhisperEncoder")
      .def(py::init<const std::filesystem::path&>(), py::call_guard<py::gil_scoped_release>())
      .def_readonly("config", &MappedEncoder::config)
      .def("extract_states", &MappedEncoder::extract_states);
  py::class_<Transcriber>(module, "Transcriber")
      .def(py::init(&Transcriber::load), py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("name", &Transcriber::name)
      .def_property_readonly("directory", &Transcriber::directory)
      .def_property_readonly("languages", &Transcriber::languages)
      .def_property_readonly("config",
                             [](const Transcriber& self) { return self.network().config(); })
      .def("extract_states", &extract_padded_states)
      .def("tokenize",
           [](const Transcriber& self, const std::string& text) {
             return self.network().vocabulary().tokenize(text);
           })
      .def("score_texts", &score_encoded_texts)
      .def("transcribe",
           [](const Transcriber& self, const FloatArray& samples, int rate,
              const std::string& language) {
             return without_gil(
                 [&] { return self.transcribe(samples.data(), samples.size(), rate, language); });
           })
      .def(
          "recognize",
          [](const Transcriber& self, const FloatArray& samples, const std::string& language,
             const std::string& context, int max_alternative_count) {
            const auto hypothesis = without_gil([&] {
              return self.recognize(samples.data(), samples.size(),
                                    {language, context, max_alternative_count});
            });
            std::vector<std::pair<int, float>> tokens;
            for (const auto& [token, score] : hypothesis.tokens) tokens.emplace_back(token, score);
            std::vector<std::pair<std::string, float>> alternatives;
            for (const auto& alternative : hypothesis.alternatives) {
              alternatives.emplace_back(alternative.text, alternative.log_probability);
            }
            return py::make_tuple(hypothesis.text, tokens, hypothesis.no_speech_probability,
                                  alternatives);
          },
          py::arg("samples"), py::arg("language"), py::arg("context") = "",
          py::arg("max_alternative_count") = 0);
  module.attr("MAX_TRANSCRIPTION_SECONDS") = Transcriber::kMaxSeconds;
}

}  // namespace yeanay::bindings
