// Elementwise ops, views and casts: each thread computes and stores four lanes.

void run(uint group) {
  uint item = group * THREADS + gl_LocalInvocationID.x;
  if (quad_of(item) < QUADS) finish(quad_of(item), row_of(item));
}
