#ifdef _WIN32

#include <windows.h>
// sddl.h must follow windows.h.
#include <sddl.h>

#include <memory>

#include "storage/system.hpp"

namespace yeanay::storage {
namespace {

namespace fs = std::filesystem;

struct LocalFreeDeleter {
  void operator()(void* block) const { ::LocalFree(block); }
};
using SecurityDescriptor = std::unique_ptr<void, LocalFreeDeleter>;

std::error_code get_last_error() { return {int(::GetLastError()), std::system_category()}; }

/// Returns the SID string of the process's user, or an empty string on failure.
std::wstring get_current_user_sid() {
  HANDLE token = nullptr;
  if (!::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token)) return {};
  struct {
    TOKEN_USER user;
    BYTE sid[SECURITY_MAX_SID_SIZE];
  } token_user;
  DWORD size = 0;
  const bool has_user =
      ::GetTokenInformation(token, TokenUser, &token_user, sizeof token_user, &size);
  ::CloseHandle(token);
  wchar_t* text = nullptr;
  if (!has_user || !::ConvertSidToStringSidW(token_user.user.User.Sid, &text)) return {};
  return std::unique_ptr<wchar_t, LocalFreeDeleter>(text).get();
}

/// Grants full access to the current user and SYSTEM, and inherits nothing from the directory.
SecurityDescriptor make_owner_only_descriptor() {
  const std::wstring sddl = L"D:P(A;;FA;;;" + get_current_user_sid() + L")(A;;FA;;;SY)";
  void* descriptor = nullptr;
  ::ConvertStringSecurityDescriptorToSecurityDescriptorW(sddl.c_str(), SDDL_REVISION_1, &descriptor,
                                                         nullptr);
  return SecurityDescriptor(descriptor);
}

/// Returns null (the directory's default) if the file does not exist or has no DACL.
SecurityDescriptor read_security_descriptor(const fs::path& path) {
  DWORD size = 0;
  ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  SecurityDescriptor descriptor(size ? ::LocalAlloc(LMEM_FIXED, size) : nullptr);
  if (descriptor &&
      !::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, descriptor.get(), size, &size)) {
    descriptor.reset();
  }
  return descriptor;
}

std::error_code write_and_sync(HANDLE file, std::string_view bytes) {
  constexpr std::size_t kMaxWrite = 1 << 30;
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
    const auto size = DWORD(bytes.substr(0, kMaxWrite).size());
    if (!::WriteFile(file, bytes.data(), size, &written, nullptr)) return get_last_error();
  }
  return ::FlushFileBuffers(file) ? std::error_code() : get_last_error();
}

}  // namespace

std::error_code write_replacement(const fs::path& path, const fs::path& target,
                                  std::string_view bytes, Access access) {
  const bool is_private = access == Access::kOwnerOnly;
  const SecurityDescriptor descriptor =
      is_private ? make_owner_only_descriptor() : read_security_descriptor(target);
  if (is_private && !descriptor) return get_last_error();
  SECURITY_ATTRIBUTES security{sizeof security, descriptor.get(), FALSE};
  const HANDLE file = ::CreateFileW(path.c_str(), GENERIC_WRITE, 0, &security, CREATE_NEW,
                                    FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) return get_last_error();
  const std::error_code error = write_and_sync(file, bytes);
  ::CloseHandle(file);
  return error;
}

std::error_code rename_durably(const fs::path& from, const fs::path& to) {
  constexpr DWORD kFlags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  return ::MoveFileExW(from.c_str(), to.c_str(), kFlags) ? std::error_code() : get_last_error();
}

std::shared_ptr<const void> try_lock_directory(const fs::path&, LockMode) {
  return std::make_shared<int>();
}

std::shared_ptr<const void> map_file(const fs::path& path, std::size_t size,
                                     std::error_code& error) {
  const HANDLE file = ::CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                                    nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  const bool is_open = file != INVALID_HANDLE_VALUE;
  const HANDLE mapping =
      is_open ? ::CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr) : nullptr;
  void* const start = mapping ? ::MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size) : nullptr;
  if (!start) error = get_last_error();
  if (mapping) ::CloseHandle(mapping);
  if (is_open) ::CloseHandle(file);
  if (error) return nullptr;
  return {start, [](void* mapped) { ::UnmapViewOfFile(mapped); }};
}

// Unlocking pages that are not locked removes them from the working set.
void release_pages(std::string_view bytes) {
  ::VirtualUnlock(const_cast<char*>(bytes.data()), bytes.size());
}

}  // namespace yeanay::storage

#endif
