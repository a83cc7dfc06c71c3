// Depthwise convolution through shared memory. A workgroup takes SLICE quads of channels over BAND rows of one
// image. It first fills `cells` with the inputs under them, inside a border of zeros, so that no tap needs a
// test. The inputs are loaded or, in the other modes, computed here by the convolution that comes before. With
// MEAN the band is the whole plane, and the workgroup also averages its outputs.

const uint SPAN_Y = (BAND - 1) * STRIDE_Y + (KERNEL_Y - 1) * DILATION_Y + 1;
const uint SPAN_X = (WIDTH - 1) * STRIDE_X + (KERNEL_X - 1) * DILATION_X + 1;
const uint CELLS = SPAN_Y * SPAN_X * SLICE;
const uint BANDS = (HEIGHT + BAND - 1) / BAND;
const uint SLICES = (QUADS + SLICE - 1) / SLICE;
const uint TILES = BAND / TILE_Y * WIDTH;
const uint KERNEL_TAPS = KERNEL_Y * KERNEL_X;

#if HALVES
shared uvec2 cells[CELLS];
#define FROM_CELL unpack_half4
#else
shared vec4 cells[CELLS];
#define FROM_CELL vec4
#endif
shared vec4 weights[KERNEL_TAPS * SLICE];

#define thread gl_LocalInvocationID.x
uint image, top, first_quad;  // of the workgroup
uint own_quad;                // of the thread

#if MODE == LOADED
void fill_cells() {
  const uint TURNS = (CELLS + THREADS - 1) / THREADS;
  vec4 loaded[TURNS];
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) {
    uint at = min((i * THREADS + thread) / SLICE, SPAN_Y * SPAN_X - 1);
    loaded[i] = load_x(image, own_quad, top * STRIDE_Y + at / SPAN_X, at % SPAN_X);
  }
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) {
    if (i * THREADS + thread < CELLS) cells[i * THREADS + thread] = TO_CELL(loaded[i]);
  }
}
#else
// The product's rows are the pixels of all images.
void put_cell(uint row, uint quad, vec4 value) {
  uint y = row / INPUT_WIDTH - image * INPUT_HEIGHT + PAD_Y - top * STRIDE_Y;
  uint x = row % INPUT_WIDTH + PAD_X;
  if (x < SPAN_X) cells[(y * SPAN_X + x) * SLICE + quad - first_quad] = TO_CELL(value);
}

#if MODE == ON_MATRICES
void compute_cells(uint first_row, uint end_row) {
  const uint STRIDE = THREADS / SUBGROUP * TILE_ROWS;
  [[dont_unroll]] for (uint row = first_row + gl_SubgroupID * TILE_ROWS; row < end_row; row += STRIDE) {
    Tile tile = Tile(0u, row, end_row - 1u, first_quad / 4u * 16u);
    start_product(tile, 0u);
    Operands_before operands[TILE_QUADS];
    [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
      operands[at] = fetch_before(0u, min(row_at(tile, at), end_row - 1u), min(quad_at(tile, at), QUADS - 1));
    }
    end_product(tile, 0u);
    [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
      uint pixel = row_at(tile, at);
      uint quad = quad_at(tile, at);
      if (pixel < end_row && quad - first_quad < SLICE && quad < QUADS) {
        put_cell(pixel, quad, finish_before(totals[at], operands[at], 0u, pixel, quad));
      }
    }
  }
}
#else
void compute_cells(uint first_row, uint end_row) {
  const uint ACROSS = THREADS / SLICE;
  [[dont_unroll]] for (uint row = first_row + thread / SLICE; row < end_row; row += ACROSS * TILE_ROWS) {
    uint rows[TILE_ROWS];
    Operands_before operands[TILE_ROWS];
    vec4 sums[TILE_ROWS];
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
      rows[i] = min(row + i * ACROSS, end_row - 1u);
      operands[i] = fetch_before(0u, rows[i], own_quad);
      sums[i] = vec4(0.0);
    }
    [[dont_unroll]] for (uint first = 0u; first < DEPTH_QUADS; first += UNROLL) {
      [[unroll]] for (uint k = 0u; k < UNROLL; ++k) {
        mat4 b = load_b_before(0u, own_quad, first + k);
        [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
          vec4 a = load_a_before(0u, rows[i], first + k);
          [[unroll]] for (uint v = 0u; v < 4u; ++v) sums[i] = fma(vec4(a[v]), b[v], sums[i]);
        }
      }
    }
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
      if (row + i * ACROSS >= end_row) continue;
      put_cell(rows[i], first_quad + thread % SLICE, finish_before(sums[i], operands[i], 0u, rows[i], own_quad));
    }
  }
}
#endif

void fill_cells() {
  uint first_y = max(top * STRIDE_Y, PAD_Y) - PAD_Y;
  uint end_y = min(top * STRIDE_Y + SPAN_Y - PAD_Y, INPUT_HEIGHT);
  compute_cells((image * INPUT_HEIGHT + first_y) * INPUT_WIDTH, (image * INPUT_HEIGHT + end_y) * INPUT_WIDTH);
  [[dont_unroll]] for (uint at = thread; at < CELLS; at += THREADS) {
    // A place before the image wraps to a large uint.
    uint y = top * STRIDE_Y + at / (SPAN_X * SLICE) - PAD_Y;
    uint x = at / SLICE % SPAN_X - PAD_X;
    if (y >= INPUT_HEIGHT || x >= INPUT_WIDTH) cells[at] = TO_CELL(vec4(0.0));
  }
}
#endif

// A thread computes tiles of TILE_Y outputs, one above the other.
Operands next[TILE_Y];

void fetch_tile(uint tile) {
  [[unroll]] for (uint i = 0u; i < TILE_Y; ++i) {
    next[i] = fetch(image, own_quad, min(top + tile / WIDTH * TILE_Y + i, HEIGHT - 1), tile % WIDTH);
  }
}

void convolve(uint tile, out vec4 sums[TILE_Y]) {
  uint corner = (tile / WIDTH * (TILE_Y * STRIDE_Y * SPAN_X) + tile % WIDTH * STRIDE_X) * SLICE + thread % SLICE;
  [[unroll]] for (uint i = 0u; i < TILE_Y; ++i) sums[i] = vec4(0.0);
  EACH_COLUMN for (uint x = 0u; x < KERNEL_X; ++x) {
    [[unroll]] for (uint y = 0u; y < KERNEL_Y; ++y) {
      vec4 weight = weights[(y * KERNEL_X + x) * SLICE + thread % SLICE];
      [[unroll]] for (uint i = 0u; i < TILE_Y; ++i) {
        uint offset = (i * STRIDE_Y + y * DILATION_Y) * SPAN_X + x * DILATION_X;
        sums[i] = fma(FROM_CELL(cells[corner + offset * SLICE]), weight, sums[i]);
      }
    }
  }
}

void run(uint group) {
  image = group / (SLICES * BANDS);
  top = group / SLICES % BANDS * BAND;
  first_quad = group % SLICES * SLICE;
  own_quad = min(first_quad + thread % SLICE, QUADS - 1);
  bool real = first_quad + thread % SLICE < QUADS;

  vec4 weight = load_weight(own_quad, min(thread / SLICE, KERNEL_TAPS - 1));
  fetch_tile(thread / SLICE);
#if MEAN
  Operands_mean of_mean = fetch_mean(image, own_quad);
#endif
  fill_cells();
  if (thread < KERNEL_TAPS * SLICE) weights[thread] = weight;
  barrier();

  vec4 total = vec4(0.0);
  [[dont_unroll]] for (uint tile = thread / SLICE; real && tile < TILES; tile += THREADS / SLICE) {
    Operands operands[TILE_Y] = next;
    if (TILES * SLICE > THREADS) fetch_tile(tile + THREADS / SLICE);
    vec4 sums[TILE_Y];
    convolve(tile, sums);
    [[unroll]] for (uint i = 0u; i < TILE_Y; ++i) {
      uint y = top + tile / WIDTH * TILE_Y + i;
      if (HEIGHT % BAND != 0 && y >= HEIGHT) continue;
#if MEAN
      total +=
#endif
      finish(sums[i], operands[i], image, own_quad, y, tile % WIDTH);
    }
  }
#if MEAN
  total = column_total(total, SLICE, min(TILES, THREADS / SLICE));
  if (thread < SLICE && real) finish_mean(total / float(HEIGHT * WIDTH), of_mean, image, own_quad);
#endif
}
