# Defines `static_llvm`: Clang and LLVM 22 as archives.
#
# They are named by path because the distributions' CMake targets pull in the shared libLLVM, which
# would clash with the other LLVMs that PyTorch, Triton and PoCL bring into a process.

find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config NAMES_PER_DIR
  HINTS "${PROJECT_SOURCE_DIR}/.toolchain/bin" /usr/lib/llvm-22/bin)
if(LLVM_CONFIG)
  execute_process(COMMAND "${LLVM_CONFIG}" --version OUTPUT_VARIABLE llvm_version)
endif()
if(NOT llvm_version MATCHES "^22\\.")
  message(FATAL_ERROR "anymetal needs the libraries of LLVM and Clang 22. `make setup` installs "
    "them; or pass -DLLVM_CONFIG=<path of their llvm-config>.")
endif()

function(ask_llvm result)
  execute_process(COMMAND "${LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE answer
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

ask_llvm(llvm_bin_dir --bindir)
ask_llvm(llvm_include_dir --includedir)
ask_llvm(llvm_lib_dir --libdir)
ask_llvm(llvm_archives --link-static --libfiles native nvptx orcjit passes coverage option
  frontenddriver frontendhlsl frontendopenmp lto windowsdriver)

foreach(name Analysis APINotes AST ASTMatchers Basic CodeGen Driver Edit Frontend Lex Options Parse
    Sema Serialization Support AnalysisLifetimeSafety)
  list(PREPEND llvm_archives "${llvm_lib_dir}/libclang${name}.a")
endforeach()
list(FILTER llvm_archives EXCLUDE REGEX "Polly")

# Static too, so that a wheel needs nothing but the C and C++ runtimes.
find_library(ZLIB_ARCHIVE libz.a HINTS "${llvm_lib_dir}" REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a HINTS "${llvm_lib_dir}" REQUIRED)
find_package(Threads REQUIRED)

add_library(static_llvm INTERFACE)
target_include_directories(static_llvm SYSTEM INTERFACE "${llvm_include_dir}")
list(JOIN llvm_archives "," llvm_group)
target_link_libraries(static_llvm INTERFACE "$<LINK_GROUP:RESCAN,${llvm_group}>"
  "${ZLIB_ARCHIVE}" "${ZSTD_ARCHIVE}" Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(static_llvm INTERFACE LINKER:--gc-sections LINKER:--exclude-libs,ALL)

# lld links these 300 MB in a second or two.
if(EXISTS "${llvm_bin_dir}/ld.lld")
  target_link_options(static_llvm INTERFACE "-B${llvm_bin_dir}" -fuse-ld=lld)
endif()
