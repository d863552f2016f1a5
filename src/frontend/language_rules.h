#pragma once

namespace clang {
class Decl;
}

namespace anymetal {

/// Reports what Clang has accepted in a declaration of the user's, and MSL forbids.
void check_language_rules(clang::Decl& declaration);

}  // namespace anymetal
