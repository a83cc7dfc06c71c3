// Sums, means, extremes and their indices. Teams combine the LENGTH steps of one quad. If FOLD_LANES, the
// lanes lie along a reduced axis, and are combined last.

void run(uint group) {
  find_part(group);
  uint quad = min(quad_of(item), QUADS - 1);
  uint row = row_of(item);
  Operands operands = fetch(quad, row);
  State total = IDENTITY;
  for (uint first = 0u; finds(0u) && first < STEPS; first += UNROLL) {
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) {
      total = combine(total, element(quad, row, STEPS % UNROLL == 0 || first + i < STEPS ? step_at(first + i) : LENGTH));
    }
  }
  total = parts_total(total, 0u, PARTS);
#if FOLD_LANES
  total = combine(total, TURN(total));
  total = combine(total, TURN(TURN(total)));
#endif
  if (knows(0u) && team_member() == 0u && quad_of(item) < QUADS) finish(RESULT(total), operands, quad, row);
}
