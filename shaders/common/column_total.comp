shared vec4 summands[THREADS];

// Sees the first threads of the workgroup as `rows` of `columns`, both constants, and gives each thread of the
// first row the sum of its column, always in the same order. All threads must call it, with a barrier between
// one call and the next.
vec4 column_total(vec4 mine, const uint columns, const uint rows) {
  if (rows == 1u) return mine;
  const uint leaders = rows > 64u ? 16u : rows > 12u ? 6u : 1u;
  uint at = gl_LocalInvocationID.x;
  summands[at] = mine;
  barrier();
  if (at < leaders * columns) {
    [[unroll]] for (uint row = leaders; row < rows; row += leaders) {
      if (at + row * columns < rows * columns) mine += summands[at + row * columns];
    }
    if (leaders > 1u) summands[at] = mine;
  }
  if (leaders == 1u) return mine;
  barrier();
  if (at < columns) {
    [[unroll]] for (uint row = 1u; row < leaders; ++row) mine += summands[at + row * columns];
  }
  return mine;
}
