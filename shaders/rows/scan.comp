// Running sums. Each thread takes STEPS neighbouring steps: it sums them, learns the sum of all before them, and
// goes over them again. load_x gives IDENTITY past the end.

shared State own_sums[TEAM][ACROSS];

void run(uint group) {
  find_part(group);
  uint quad = min(quad_of(item), QUADS - 1);
  uint row = row_of(item);
  uint first = (part * TEAM + team_member()) * STEPS;
  State own = IDENTITY;
  for (uint i = 0u; i < STEPS; ++i) own = combine(own, load_x(quad, row, first + i));
  State sum = IDENTITY;
  if (PARTS > 1) sum = parts_total(own, 0u, part);
  if (!knows(0u)) return;
#if TEAM > 1
  own_sums[team_member()][team_index()] = own;
  barrier();
  for (uint other = 0u; other < team_member(); ++other) sum = combine(sum, own_sums[other][team_index()]);
#endif
  if (quad_of(item) >= QUADS) return;
  for (uint step = first; step < min(first + STEPS, LENGTH); ++step) {
    State before = sum;
    sum = combine(sum, load_x(quad, row, step));
    finish(EXCLUSIVE == 1 ? RESULT(before) : RESULT(sum), fetch(quad, row, step), quad, row, step);
  }
}
