# Puts files into the library, through the assembler's .incbin.

# Appends to `code` the declarations of `<symbol>` and `<symbol>_end`, around the file's bytes.
function(append_embedded code symbol path)
  string(APPEND ${code}
    "asm(R\"(.pushsection .rodata\n.balign 16\n${symbol}: .incbin \"${path}\"\n"
    "${symbol}_end: .byte 0\n.popsection)\");\n"
    "extern \"C\" __attribute__((visibility(\"hidden\"))) const char ${symbol}[], ${symbol}_end[];\n")
  set(${code} "${${code}}" PARENT_SCOPE)
endfunction()

function(write_embedding output source inputs)
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT
    "#include \"frontend/embedded_headers.h\"\n${source}")
  # ccache does not see into .incbin, and so declines such files.
  set_source_files_properties("${output}" PROPERTIES OBJECT_DEPENDS "${inputs}")
endfunction()

function(embed_headers output folder)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS "${folder}/*")
  foreach(path IN LISTS paths)
    file(RELATIVE_PATH name "${folder}" "${path}")
    string(MAKE_C_IDENTIFIER "msl_${name}" symbol)
    append_embedded(source ${symbol} "${path}")
    string(APPEND table "    {\"${name}\", {${symbol}, ${symbol}_end}},\n")
  endforeach()
  string(APPEND source
    "std::span<const anymetal::EmbeddedHeader> anymetal::embedded_headers() {\n"
    "  static const EmbeddedHeader all[] = {\n${table}  };\n  return all;\n}\n")
  write_embedding("${output}" "${source}" "${paths}")
endfunction()

function(embed_prelude output path)
  append_embedded(source msl_prelude "${path}")
  string(APPEND source
    "std::string_view anymetal::embedded_prelude() { return {msl_prelude, msl_prelude_end}; }\n")
  write_embedding("${output}" "${source}" "${path}")
endfunction()
