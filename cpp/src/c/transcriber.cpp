#include "c/handles.hpp"

using namespace yeanay::c;

yeanay_status yeanay_transcriber_load(const char* directory, yeanay_transcriber** transcriber) {
  return store_result(transcriber, [&] {
    return new yeanay_transcriber{yeanay::Transcriber::load(to_path(REQUIRED(directory)))};
  });
}

void yeanay_transcriber_free(yeanay_transcriber* transcriber) { delete transcriber; }

const char* yeanay_transcriber_name(const yeanay_transcriber* transcriber) {
  return transcriber->value.name().c_str();
}

size_t yeanay_transcriber_language_count(const yeanay_transcriber* transcriber) {
  return transcriber->languages.size();
}

const char* yeanay_transcriber_language(const yeanay_transcriber* transcriber, size_t index) {
  return index < transcriber->languages.size() ? transcriber->languages[index].c_str() : nullptr;
}

yeanay_status yeanay_transcriber_transcribe(const yeanay_transcriber* transcriber,
                                            const float* samples, size_t count, int rate,
                                            const char* language, char** text) {
  return store_result(text, [&] {
    const std::string transcript =
        REQUIRED(transcriber)->value.transcribe(samples, count, rate, REQUIRED(language));
    char* const copy = new char[transcript.size() + 1]{};
    transcript.copy(copy, transcript.size());
    return copy;
  });
}

void yeanay_text_free(char* text) { delete[] text; }
