// Finds which elements of a fragment each lane holds, by loading matrices whose elements are their own
// row-major indices. No byte holds those, so each comes as two digits of base 128, from two matrices.

#if HAS_BYTES
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#endif

layout(local_size_x = SUBGROUP) in;

// For halves, floats, bytes and integers, WORDS for each of the two digits.
layout(binding = 0) readonly buffer Digits { uint digits[]; };
// For A, B and the sum of halves, and then of bytes: the elements of a lane, then those elements, lane after lane.
layout(binding = 1) writeonly buffer Held { uint held[6][1 + MOST_HELD]; };

#define REPORT(list, type, number, bytes, rows, columns, use) { \
    coopmat<type, gl_ScopeSubgroup, rows, columns, use> low, high; \
    coopMatLoad(low, digits, 2 * number * WORDS, columns * bytes / 4, ROW_MAJOR); \
    coopMatLoad(high, digits, (2 * number + 1) * WORDS, columns * bytes / 4, ROW_MAJOR); \
    if (gl_SubgroupInvocationID == 0u) held[list][0] = low.length(); \
    for (int i = 0; i < low.length(); ++i) { \
      uint at = gl_SubgroupInvocationID * low.length() + i; \
      if (at < MOST_HELD) held[list][1u + at] = uint(float(low[i]) + 128.0 * float(high[i])); \
    } \
  }

void main() {
  REPORT(0, float16_t, 0, 2, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA)
  REPORT(1, float16_t, 0, 2, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB)
  REPORT(2, float, 1, 4, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator)
#if HAS_BYTES
  REPORT(3, int8_t, 2, 1, BYTES_M, BYTES_K, gl_MatrixUseA)
  REPORT(4, int8_t, 2, 1, BYTES_K, BYTES_N, gl_MatrixUseB)
  REPORT(5, int, 3, 4, BYTES_M, BYTES_N, gl_MatrixUseAccumulator)
#endif
}
