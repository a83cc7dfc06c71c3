#include "compiler/tidy.hpp"

#include "support/catch.hpp"

using namespace vkfuse;

namespace {

std::string tidy_body(const std::string& body) {
  const std::string text =
      tidy("#define ON 1\n#define OFF 0\nconst uint EIGHT = ON * 8;\nvoid main() {" + body + "}\n");
  const size_t begin = text.find("main() {") + 8;
  return text.substr(begin, text.size() - 2 - begin);
}

}  // namespace

TEST_CASE("tidy takes the branches that constants decide") {
  const auto [before, after] = GENERATE(table<std::string, std::string>({
      {"if (ON == 1) a(); else b();", "a();"},
      {"if (OFF > 0) a(); else b();", "b();"},
      {"if (EIGHT % 4 != 0 && x) a();b();", "b();"},
      {"if (EIGHT % 4 == 0 && x < 2) a();", "if (x < 2) a();"},
      {"if (x || (OFF == 1 && y)) a();", "if (x) a();"},
      {"y = ON == 1 ? a : b;", "y = a;"},
      {"y = x ? a : OFF == 1 ? b : c;", "y = x ? a : c;"},
      {"for (;;) if (OFF == 1) a();b();", "for (;;) {}b();"},
      {"if (ON == 1) {a();b();}", "a();b();"},
      {"if (ON == 1) {int a;}", "{int a;}"},
      // It is true for unsigned numbers, and false for signed ones.
      {"if (OFF - ON > 0) a();", "if (OFF - ON > 0) a();"},
      {"if (x & ON == 1) a();", "if (x & ON == 1) a();"},
  }));
  CHECK(tidy_body(before) == after);
}

TEST_CASE("tidy keeps only what main reaches") {
  CHECK(tidy(R"(#version 450
#define USED 2
#define UNUSED 3
#if UNUSED > 5
int twice(int x) { return 0; }
#elif USED == 2
int twice(int x) { return USED * x; }  // stays
#else
int twice(int x) { return 1; }
#endif
// Goes.
int idle() { return UNUSED; }  // too
void main() { twice(1); }
)") == R"(#version 450
#define USED 2
int twice(int x) { return USED * x; }  // stays
void main() { twice(1); }
)");
}
