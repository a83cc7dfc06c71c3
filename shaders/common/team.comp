// A workgroup is ACROSS teams of TEAM threads, and neighbouring threads belong to different teams.

const uint ACROSS = THREADS / TEAM;
uint team_index() { return gl_LocalInvocationID.x % ACROSS; }
uint team_member() { return TEAM == 1 ? 0u : gl_LocalInvocationID.x / ACROSS; }

#if TEAM == 1
State team_total(State mine) { return mine; }
#else
shared State partials[TEAM][ACROSS];

// Gives every member the combination of the team's states, always in the same order. All threads of the
// workgroup must call it, with a barrier between one call and the next.
State team_total(State mine) {
  const uint LEADERS = min(TEAM, TEAM > 64 ? 16 : 8);
  uint team = team_index();
  uint member = team_member();
  partials[member][team] = mine;
  barrier();
  if (TEAM > LEADERS) {
    if (member < LEADERS) {
      [[unroll]] for (uint i = 1u; i < TEAM / LEADERS; ++i) {
        mine = combine(mine, partials[i * LEADERS + member][team]);
      }
      partials[member][team] = mine;
    }
    barrier();
  }
  State total = partials[0][team];
  [[unroll]] for (uint i = 1u; i < LEADERS; ++i) total = combine(total, partials[i][team]);
  return total;
}
#endif
