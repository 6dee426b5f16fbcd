# Compiles the file at `path` into `target`, as `std::string_view yeanay::resources::get_NAME()`.
# The bytes are an array of numbers in short lines, because MSVC limits the length of a string.
function(yeanay_embed_resource target name path)
  file(READ ${path} bytes HEX)
  string(REPEAT "." 64 line_pattern)
  string(REGEX REPLACE "${line_pattern}" "\\0\n" bytes "${bytes}")
  string(REGEX REPLACE "[0-9a-f][0-9a-f]" "0x\\0," bytes "${bytes}")
  set(source ${PROJECT_BINARY_DIR}/resources/${name}.cpp)
  file(WRITE ${source}.new "#include <string_view>
namespace yeanay::resources {
std::string_view get_${name}() {
  static const unsigned char kBytes[] = {\n${bytes}};
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}
}
")
  # This keeps the timestamp of an unchanged source, which is then not compiled again.
  configure_file(${source}.new ${source} COPYONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  target_sources(${target} PRIVATE ${source})
endfunction()
