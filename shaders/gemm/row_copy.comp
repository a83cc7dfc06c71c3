// One row of activations that takes work to compute, which each workgroup does once for all its threads.

shared Staged staged_row[STAGED_QUADS];

// All threads must call it.
void stage_row() {
  const uint TURNS = (STAGED_QUADS + THREADS - 1) / THREADS;
  Staged quads[TURNS];
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) quads[i] = load_row(min(i * THREADS + gl_LocalInvocationID.x, STAGED_QUADS - 1));
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) {
    uint quad = i * THREADS + gl_LocalInvocationID.x;
    if (quad < STAGED_QUADS) staged_row[quad] = quads[i];
  }
  barrier();
}
