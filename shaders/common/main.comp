layout(local_size_x = THREADS) in;

void main() {
#if ROUNDS > 1
  uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  if (group < round_groups) run(group);
#elif GRID_WIDTH == GROUPS
  run(BACKWARDS == 1 ? GROUPS - 1u - gl_WorkGroupID.x : gl_WorkGroupID.x);
#else
  // More workgroups than one axis allows are folded into rows, and the last row may not be full.
  uint group = gl_WorkGroupID.y * GRID_WIDTH + gl_WorkGroupID.x;
  if (GROUPS % GRID_WIDTH == 0 || group < GROUPS) run(BACKWARDS == 1 ? GROUPS - 1u - group : group);
#endif
#if WATCHES
  report_overflows();
#endif
}
