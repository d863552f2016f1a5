// A build step: writes the precompiled standard headers to the file that it is given.
#include <fstream>
#include <iostream>

#include "anymetal/error.h"
#include "frontend/frontend.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  try {
    const std::string prelude = anymetal::precompile_prelude();
    std::ofstream out(argv[1], std::ios::binary);
    return out << prelude << std::flush ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
