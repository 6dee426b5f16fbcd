#include "c/handles.hpp"
#include "listening/model_data.hpp"

using yeanay::Event;
using namespace yeanay::c;

yeanay_status yeanay_model_load(const char* path, yeanay_model** model) {
  return store_result(model, [&] { return to_c(yeanay::Model::load(to_path(REQUIRED(path)))); });
}

yeanay_status yeanay_model_from_bytes(const void* bytes, size_t size, yeanay_model** model) {
  return store_result(model, [&] {
    return to_c(yeanay::Model::from_bytes({static_cast<const char*>(REQUIRED(bytes)), size}));
  });
}

yeanay_status yeanay_model_save(const yeanay_model* model, const char* path) {
  return catch_errors([&] { REQUIRED(model)->value.save(to_path(REQUIRED(path))); });
}

void yeanay_model_free(yeanay_model* model) { delete model; }

size_t yeanay_model_label_count(const yeanay_model* model) { return model->value.labels().size(); }
uint64_t yeanay_model_lessons(const yeanay_model* model) { return model->value.lessons(); }

const char* yeanay_model_label(const yeanay_model* model, size_t index) {
  const auto& labels = model->value.labels();
  return index < labels.size() ? labels[index].c_str() : nullptr;
}

size_t yeanay_model_phrase_count(const yeanay_model* model) {
  return model->value.data().get_phrases().size();
}

yeanay_phrase yeanay_model_phrase(const yeanay_model* model, size_t index) {
  const auto phrases = model->value.data().get_phrases();
  if (index >= phrases.size()) return {};
  return {phrases[index].label.c_str(), phrases[index].text.c_str()};
}

yeanay_status yeanay_model_with_phrases(const yeanay_model* model, const yeanay_phrase* phrases,
                                        size_t count, yeanay_model** result) {
  return store_result(result, [&] {
    yeanay::Phrases lists;
    for (size_t index = 0; index < count; ++index) {
      const auto [label, text] = REQUIRED(phrases)[index];
      lists[REQUIRED(label)].push_back(REQUIRED(text));
    }
    return to_c(REQUIRED(model)->value.with_phrases(lists));
  });
}

yeanay_status yeanay_model_with_language(const yeanay_model* model, const char* language,
                                         yeanay_model** result) {
  return store_result(
      result, [&] { return to_c(REQUIRED(model)->value.with_language(REQUIRED(language))); });
}

const char* yeanay_model_language(const yeanay_model* model) {
  const auto& acoustic = model->value.data().acoustic;
  return acoustic ? acoustic->language.c_str() : nullptr;
}

yeanay_status yeanay_model_with_transcriber(const yeanay_model* model,
                                            const yeanay_transcriber* transcriber,
                                            yeanay_model** result) {
  return store_result(result, [&] {
    return to_c(REQUIRED(model)->value.with_transcriber(
        transcriber ? std::optional(transcriber->value) : std::nullopt));
  });
}

bool yeanay_model_has_transcriber(const yeanay_model* model) {
  return model->value.transcriber() != nullptr;
}

yeanay_status yeanay_model_classify_text(const yeanay_model* model, const char* text,
                                         yeanay_event* event) {
  return catch_errors([&] {
    const Event classified = REQUIRED(model)->value.classify_text(REQUIRED(text));
    from_c(REQUIRED(event)) = classified;  // a move would discard the reserved capacity
  });
}

size_t yeanay_model_speaker_count(const yeanay_model* model) {
  return model->value.data().enrolled_profiles.size();
}

const char* yeanay_model_speaker(const yeanay_model* model, size_t index) {
  if (index >= yeanay_model_speaker_count(model)) return nullptr;
  return model->value.data().enrolled_profiles[index].name.c_str();
}

yeanay_status yeanay_model_forget(const yeanay_model* model, const char* speaker,
                                  yeanay_model** result) {
  return store_result(result,
                      [&] { return to_c(REQUIRED(model)->value.forget(REQUIRED(speaker))); });
}

yeanay_status yeanay_model_classify(const yeanay_model* model, const float* samples, size_t count,
                                    int rate, yeanay_event* event) {
  return catch_errors([&] {
    const Event classified = REQUIRED(model)->value.classify(samples, count, rate);
    from_c(REQUIRED(event)) = classified;  // a move would discard the reserved capacity
  });
}

yeanay_status yeanay_model_teach(const yeanay_model* model, const yeanay_event* event,
                                 const char* label, yeanay_model** result) {
  return store_result(result, [&] {
    return to_c(REQUIRED(model)->value.teach(from_c(REQUIRED(event)), REQUIRED(label)));
  });
}

yeanay_status yeanay_model_teach_speaker(const yeanay_model* model, const yeanay_event* event,
                                         const char* label, const char* speaker,
                                         yeanay_model** result) {
  return store_result(result, [&] {
    return to_c(REQUIRED(model)->value.teach(from_c(REQUIRED(event)), REQUIRED(label),
                                             yeanay::Rule::kRidge, require_speaker_name(speaker)));
  });
}

const char* yeanay_model_conflict(const yeanay_model* model) {
  const auto& conflicts = model->value.conflicts();
  return conflicts.empty() ? nullptr : conflicts.front().c_str();
}
