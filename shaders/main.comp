layout(local_size_x = THREADS) in;

// More workgroups than one axis allows are folded into rows, and the last row may not be full.
void main() {
  uint group = GRID_WIDTH == GROUPS ? gl_WorkGroupID.x : gl_WorkGroupID.y * GRID_WIDTH + gl_WorkGroupID.x;
  if (GROUPS % GRID_WIDTH == 0 || group < GROUPS) run(group);
}
