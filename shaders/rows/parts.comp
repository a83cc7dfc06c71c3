// The steps of one item go to PARTS teams in different workgroups, STEPS to each thread. With several parts,
// round n finds each part's share of total number n, and later rounds combine the shares.

uint item;
uint part;

void find_part(uint group) {
  item = group % PART_GROUPS * ACROSS + team_index();
  part = PARTS == 1 ? 0u : group / PART_GROUPS;
}

uint step_at(uint i) { return (part * STEPS + i) * TEAM + team_member(); }

// Whether this round works on a total, and whether it knows it afterwards.
bool finds(uint number) { return PARTS == 1 || this_round == number; }
bool knows(uint number) { return PARTS == 1 || this_round > number; }

// Of the parts below `end`. All threads must call it, with a barrier between one call and the next.
State parts_total(State mine, uint number, uint end) {
#if PARTS == 1
  return team_total(mine);
#else
  uint start = 2u * PARTS * (number * PART_GROUPS * ACROSS + item);
  if (knows(number)) {
    mine = IDENTITY;
    for (uint other = team_member(); other < end; other += TEAM) {
      mine = combine(mine, STATE_OF(SCRATCH(start + 2u * other), SCRATCH(start + 2u * other + 1u)));
    }
  }
  mine = team_total(mine);
  if (finds(number) && team_member() == 0u) {
    SCRATCH(start + 2u * part) = FIRST_WORD(mine);
    SCRATCH(start + 2u * part + 1u) = SECOND_WORD(mine);
  }
  return mine;
#endif
}
