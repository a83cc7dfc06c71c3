// A tensor is QUADS groups of four lanes along one axis, times ROWS positions along the others. Items follow
// the order in memory: RUN neighbouring quads, then the rows. An item past the end has no quad below QUADS.

uint quad_of(uint item) { return item / (RUN * ROWS) * RUN + item % RUN; }
uint row_of(uint item) { return item / RUN % ROWS; }
