// Each place keeps the greatest number of those that name it, counted from one, so the result never depends on
// their order in time.

void run(uint group) {
  uint item = group * THREADS + gl_LocalInvocationID.x;
  if (item >= (this_round == 1u ? WRITERS : QUADS)) return;
  if (this_round == 0u) SCRATCH(item) = uvec4(0u);
  if (this_round == 2u) finish(ivec4(SCRATCH(item)) - 1, fetch(item), item);
  if (this_round != 1u) return;
  uint place = uint(load_place(item).x);
  if (place < SIZE) atomicMax(SCRATCH(place / 4u)[place % 4u], item + 1u);
}
