// The indices of the K first of LENGTH elements, by a merge sort that drops all but the first K of each list.
// An entry is a key, in two words, and an index, so no two are equal, and its rank is the count of those ahead.
//
// The first round ranks THREADS elements in shared memory. Each later one merges FAN lists: a thread takes an
// entry, and searches the other lists. load_key gives lower keys to the elements that come first.

shared uvec2 keys[THREADS];

bool is_ahead(uvec3 a, uvec3 b) { return a.x != b.x ? a.x < b.x : a.y != b.y ? a.y < b.y : a.z < b.z; }

// A list stands for `span` elements.
uint lists_of(uint span) { return (LENGTH + span - 1u) / span; }
uint length_of(uint list, uint span) { return min(min(LENGTH - list * span, span), K); }
uint start_of(uint row, uint list, uint span, uint side) { return (side * ROWS + row) * ROOM + list * min(span, K); }

void put(uint row, uint list, uint span, uint side, uint rank, uvec3 entry) {
  if (rank >= K) return;
  if (ROUNDS == 1 || span >= LENGTH) {
    finish(int_to_long(ivec4(entry.z)), fetch(row, rank), row, rank);
  } else {
    SCRATCH(start_of(row, list, span, side) + rank) = uvec4(entry, 0u);
  }
}

void rank_elements(uint group) {
  uint row = group / lists_of(THREADS);
  uint list = group % lists_of(THREADS);
  uint index = list * THREADS + gl_LocalInvocationID.x;
  uvec3 entry = uvec3(load_key(row, min(index, LENGTH - 1)), index);
  keys[gl_LocalInvocationID.x] = entry.xy;
  barrier();
  uint rank = 0u;
  for (uint other = 0u; other < min(LENGTH - list * THREADS, THREADS); ++other) {
    if (is_ahead(uvec3(keys[other], list * THREADS + other), entry)) ++rank;
  }
  if (index < LENGTH) put(row, list, THREADS, 0u, rank, entry);
}

void merge_lists(uint group) {
  uint span = THREADS;
  for (uint i = 1u; i < this_round; ++i) span *= FAN;
  uint side = (this_round - 1u) % 2u;
  uint item = group * THREADS + gl_LocalInvocationID.x;
  uint place = item % min(span, K);
  uint list = item / min(span, K) % lists_of(span);
  uint row = item / min(span, K) / lists_of(span);
  if (row >= ROWS || place >= length_of(list, span)) return;
  uvec3 entry = SCRATCH(start_of(row, list, span, side) + place).xyz;
  uint rank = 0u;
  for (uint other = list / FAN * FAN; other < min(list / FAN * FAN + FAN, lists_of(span)) && rank < K; ++other) {
    uint low = 0u;
    for (uint high = length_of(other, span); low < high;) {
      uint middle = (low + high) / 2u;
      bool ahead = is_ahead(SCRATCH(start_of(row, other, span, side) + middle).xyz, entry);
      low = ahead ? middle + 1u : low;
      high = ahead ? high : middle;
    }
    rank += low;
  }
  put(row, list / FAN, this_round + 1u == ROUNDS ? LENGTH : span * FAN, 1u - side, rank, entry);
}

void run(uint group) {
  if (ROUNDS == 1 || this_round == 0u) {
    rank_elements(group);
  } else {
    merge_lists(group);
  }
}
