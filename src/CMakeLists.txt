include("${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
include("${PROJECT_SOURCE_DIR}/cmake/StaticLLVM.cmake")

# One object library a folder.
function(add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS "${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PUBLIC . "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${name} PUBLIC static_llvm)
endfunction()

add_layer(base)
add_layer(frontend)
add_layer(compiler)
add_layer(check)
add_layer(cpu)
add_layer(cuda)
add_layer(runtime)

find_package(nlohmann_json 3.11 REQUIRED HINTS "${llvm_lib_dir}/..")
target_link_libraries(runtime PRIVATE nlohmann_json::nlohmann_json)

embed_headers("${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp" "${PROJECT_SOURCE_DIR}/msl/include")
target_sources(frontend PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp")
set_source_files_properties(frontend/target.cpp PROPERTIES COMPILE_OPTIONS -fno-access-control)

foreach(file frontend/declaration_hooks.cpp frontend/expression_hooks.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} found REGEX "^HOOK\\(")
  list(APPEND hooks ${found})
endforeach()
list(TRANSFORM hooks REPLACE "^HOOK\\(\"([^\"]+)\".*" "LINKER:--wrap=\\1")
target_link_options(frontend PUBLIC ${hooks})

# The standard headers are precompiled by the front end itself, then embedded beside it.
add_executable(precompile frontend/precompile_main.cpp)
target_link_libraries(precompile PRIVATE base frontend)
set(prelude "${CMAKE_CURRENT_BINARY_DIR}/prelude.pch")
add_custom_command(OUTPUT "${prelude}" COMMAND precompile "${prelude}" DEPENDS precompile)
embed_prelude("${CMAKE_CURRENT_BINARY_DIR}/embedded_prelude.cpp" "${prelude}")

add_library(anymetal SHARED "${CMAKE_CURRENT_BINARY_DIR}/embedded_prelude.cpp" "${prelude}")
target_include_directories(anymetal PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_compile_features(anymetal PUBLIC cxx_std_20)
target_link_libraries(anymetal PRIVATE base frontend compiler check cpu cuda runtime)
target_link_options(anymetal PRIVATE LINKER:--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# A wheel carries the C++ library and its headers inside the package.
if(SKBUILD)
  set(root anymetal/)
endif()
install(TARGETS anymetal DESTINATION ${root}lib)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/anymetal" DESTINATION ${root}include)
