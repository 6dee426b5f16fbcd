#include "storage/archive.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/make_error.hpp"
#include "storage/sanitize.hpp"
#include "storage/system.hpp"

namespace yeanay::storage {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = 8, kMaxHeaderBytes = std::size_t(32) << 20;
// Allows about 2,000 tensors. Parsing time is quadratic in the number of members of an object.
constexpr int kMaxHeaderEvents = 1 << 15;
// JSON keys are sorted, so the header of every format version starts with this. The checksum digits
// follow it, and cover all other bytes of the file.
constexpr std::string_view kSignature = R"({"__metadata__":{"checksum":")";
constexpr std::size_t kChecksumOffset = kLengthBytes + kSignature.size(), kChecksumDigits = 16;

std::string compute_checksum_digits(std::string_view file, bool is_mapped = false) {
  constexpr std::size_t kBlockBytes = std::size_t(4) << 20;
  auto sum = checksum(file.substr(0, kChecksumOffset));
  for (std::size_t offset = 0; offset < file.size(); offset += kBlockBytes) {
    const std::string_view block = file.substr(offset, kBlockBytes);
    sum = checksum(block.substr(offset == 0 ? kChecksumOffset + kChecksumDigits : 0), sum);
    // Most of a mapped file is seldom read again, and should not stay resident.
    if (is_mapped) release_pages(block);
  }
  char digits[kChecksumDigits + 1];
  std::snprintf(digits, sizeof digits, "%016llx", static_cast<unsigned long long>(sum));
  return digits;
}

Archive parse_header(const Json& header, std::string_view data, std::string_view kind,
                     const std::shared_ptr<const void>& mapping) {
  const Json& metadata = header.at("__metadata__");
  const auto version = metadata.at("version").get<std::string>();
  if (version.size() != 1 || version[0] < '1' || version[0] > '0' + kLatestVersion) {
    throw make_error("the model has format version ", sanitize_text(version),
                     ", but this yeanay reads versions 1 to ", kLatestVersion, "; upgrade yeanay");
  }
  Archive archive{metadata.at("kind").get<std::string>(),
                  metadata.at("settings").get<std::string>(),
                  {},
                  version[0] - '0'};
  if (archive.kind != kind) {
    throw make_error("the model has kind '", sanitize_text(archive.kind), "', expected '", kind,
                     "'");
  }
  std::size_t unassigned_bytes = data.size();
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [start_offset, end_offset] =
        entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
    if (start_offset > end_offset || end_offset > data.size() ||
        end_offset - start_offset > unassigned_bytes) {
      throw make_error("invalid model: data_offsets [", start_offset, ", ", end_offset,
                       "] of tensor '", sanitize_text(name), "' are outside the file's ",
                       data.size(), " data bytes, or overlap another tensor");
    }
    unassigned_bytes -= end_offset - start_offset;
    try {
      const Dtype dtype = parse_dtype(entry.at("dtype").get<std::string>());
      const auto shape = entry.at("shape").get<Shape>();
      const std::string_view bytes = data.substr(start_offset, end_offset - start_offset);
      archive.put(name, mapping ? Tensor(dtype, shape, bytes, mapping)
                                : Tensor(dtype, shape, std::string(bytes)));
    } catch (const Error& error) {
      throw make_error("invalid model: tensor '", sanitize_text(name), "': ", error.what());
    }
  }
  return archive;
}

}  // namespace

std::uint64_t checksum(std::string_view bytes, std::uint64_t previous) {
  // tables[n][byte] is the remainder of the byte followed by n zero bytes.
  static const auto tables = [] {
    std::array<std::array<std::uint64_t, 256>, 8> remainders{};
    for (std::uint64_t byte = 0; byte < 256; ++byte) {
      std::uint64_t value = byte;
      for (auto& table : remainders) {
        for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ (value & 1 ? 0xC96C5795D7870F42 : 0);
        table[byte] = value;
      }
    }
    return remainders;
  }();
  std::uint64_t sum = ~previous;
  for (std::uint64_t word; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    word ^= std::exchange(sum, 0);
    for (int byte = 0; byte < 8; ++byte) sum ^= tables[7 - byte][word >> 8 * byte & 0xFF];
  }
  for (const unsigned char byte : bytes) sum = tables[0][(sum ^ byte) & 0xFF] ^ sum >> 8;
  return ~sum;
}

std::uint64_t Archive::compute_checksum(std::string_view prefix, std::uint64_t previous) const {
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) previous = checksum(tensor.bytes(), previous);
  }
  return previous;
}

Archive Archive::extract_prefix(std::string_view prefix) {
  Archive extracted;
  auto entry = tensors.lower_bound(std::string(prefix));
  for (; entry != tensors.end() && entry->first.starts_with(prefix); entry = tensors.erase(entry)) {
    extracted.put(entry->first.substr(prefix.size()), entry->second);
  }
  return extracted;
}

std::string serialize(const Archive& archive, std::size_t max_bytes) {
  Json header = Json::object();
  std::string data;
  // Widest dtype first, so that every tensor is aligned.
  for (const std::size_t size : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : archive.tensors) {
      if (dtype_size(tensor.dtype()) != size) continue;
      if (name <= "__metadata__") {
        throw make_error("a tensor name must start with a lowercase letter, got '", name, "'");
      }
      header[name] = {{"dtype", dtype_name(tensor.dtype())},
                      {"shape", tensor.shape()},
                      {"data_offsets", {data.size(), data.size() + tensor.bytes().size()}}};
      data += tensor.bytes();
    }
  }
  header["__metadata__"] = {{"checksum", std::string(kChecksumDigits, '0')},
                            {"format", "yeanay"},
                            {"kind", archive.kind},
                            {"settings", archive.settings},
                            {"version", std::to_string(archive.version)}};
  std::string text = header.dump();
  text.append(-(kLengthBytes + text.size()) % 64, ' ');  // the data starts on a cache line
  const std::uint64_t length = text.size();
  if (length > kMaxHeaderBytes || kLengthBytes + length + data.size() > max_bytes) {
    throw make_error("the model has ", length, " header bytes and ", data.size(),
                     " data bytes; the limits are 32 MB for the header and ", max_bytes >> 20,
                     " MB in total");
  }
  std::string file =
      std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text + data;
  return file.replace(kChecksumOffset, kChecksumDigits, compute_checksum_digits(file));
}

Archive parse(std::string_view bytes, std::string_view kind,
              const std::shared_ptr<const void>& mapping) {
  if (bytes.size() < kChecksumOffset + kChecksumDigits ||
      bytes.substr(kLengthBytes, kSignature.size()) != kSignature) {
    throw Error("not a yeanay model: the file signature is missing or corrupt");
  }
  if (!mapping && bytes.size() > kMaxFileBytes) {
    throw make_error("a model file must be at most 256 MB, got ", bytes.size(), " bytes");
  }
  const std::string_view stored_checksum = bytes.substr(kChecksumOffset, kChecksumDigits);
  if (const std::string actual_checksum = compute_checksum_digits(bytes, bool(mapping));
      stored_checksum != actual_checksum) {
    throw make_error("invalid model: the file is truncated or corrupt (its checksum is ",
                     actual_checksum, ", expected ", sanitize_text(stored_checksum), ")");
  }
  std::uint64_t length;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  const std::size_t max_length = std::min(kMaxHeaderBytes, bytes.size() - kLengthBytes);
  if (length > max_length) {
    throw make_error("invalid model: the header is too long (", length, " bytes, at most ",
                     max_length, " allowed)");
  }
  const auto check_limits = [event_count = 0](int depth, Json::parse_event_t, Json& value) mutable {
    if (++event_count > kMaxHeaderEvents) {
      throw make_error("invalid model: too many tensors (the header exceeds ", kMaxHeaderEvents,
                       " JSON elements)");
    }
    if (value.is_number_float()) {
      throw make_error("invalid model: the size ", value.get<double>(), " is not a whole number");
    }
    if (depth > 3) throw Error("invalid model: the header is nested too deeply (over 3 levels)");
    return true;
  };
  try {
    return parse_header(Json::parse(bytes.substr(kLengthBytes, length), check_limits),
                        bytes.substr(kLengthBytes + length), kind, mapping);
  } catch (const Json::exception&) {
    // The parser's message is omitted, because it can quote unlimited text from the file.
    throw Error("invalid model: the header is malformed JSON, or lacks a required key");
  }
}

}  // namespace yeanay::storage
