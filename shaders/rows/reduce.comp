// Sums, means, extremes and their indices. A team combines the LENGTH steps of one quad. If FOLD_LANES, the
// lanes lie along a reduced axis, and are combined last.

void run(uint group) {
  uint item = group * ACROSS + team_index();
  uint quad = min(quad_of(item), QUADS - 1);
  uint row = row_of(item);
  Operands operands = fetch(quad, row);

  State total = IDENTITY;
  for (uint first = 0u; first < LENGTH; first += TEAM * UNROLL) {
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) {
      total = combine(total, element(quad, row, first + i * TEAM + team_member()));
    }
  }
  total = team_total(total);
#if FOLD_LANES
  total = combine(total, TURN(total));
  total = combine(total, TURN(TURN(total)));
#endif
  if (team_member() == 0u && quad_of(item) < QUADS) finish(RESULT(total), operands, quad, row);
}
