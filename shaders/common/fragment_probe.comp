// Finds which elements of a fragment each lane holds, by loading matrices whose elements are their own
// row-major indices.

layout(local_size_x = SUBGROUP) in;
layout(binding = 0) readonly buffer Halves { uvec4 halves[]; };
layout(binding = 1) readonly buffer Floats { uvec4 floats[]; };
// For A, B and the sum: the elements of a lane, then those elements, lane after lane.
layout(binding = 2) writeonly buffer Held { uint held[3][1 + MOST_HELD]; };

#define REPORT(use, fragment) \
  if (gl_SubgroupInvocationID == 0u) held[use][0] = fragment.length(); \
  for (int i = 0; i < fragment.length(); ++i) { \
    uint at = gl_SubgroupInvocationID * fragment.length() + i; \
    if (at < MOST_HELD) held[use][1u + at] = uint(float(fragment[i])); \
  }

void main() {
  FragmentA a;
  FragmentB b;
  FragmentSum sum;
  coopMatLoad(a, halves, 0, FRAGMENT_K / 8, ROW_MAJOR);
  coopMatLoad(b, halves, 0, FRAGMENT_N / 8, ROW_MAJOR);
  coopMatLoad(sum, floats, 0, FRAGMENT_N / 4, ROW_MAJOR);
  REPORT(0, a)
  REPORT(1, b)
  REPORT(2, sum)
}
