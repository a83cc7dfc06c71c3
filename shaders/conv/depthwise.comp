// Depthwise convolution. Each thread computes TILE_Y x TILE_X outputs of four channels, and loads each input
// under them once. load_x takes coordinates in the padded image.

const uint SPAN_Y = (TILE_Y - 1) * STRIDE_Y + KERNEL_Y;
const uint SPAN_X = (TILE_X - 1) * STRIDE_X + KERNEL_X;
const uint TILES_Y = (HEIGHT + TILE_Y - 1) / TILE_Y;
const uint TILES_X = (WIDTH + TILE_X - 1) / TILE_X;

void run(uint group) {
  uint item = group * THREADS + gl_LocalInvocationID.x;
  uint quad = quad_of(item);
  if (quad >= QUADS) return;
  uint image = row_of(item) / (TILES_Y * TILES_X);
  uint top = row_of(item) / TILES_X % TILES_Y * TILE_Y;
  uint left = row_of(item) % TILES_X * TILE_X;

  Operands operands[TILE_Y][TILE_X];
  vec4 sums[TILE_Y][TILE_X];
  [[unroll]] for (uint y = 0u; y < TILE_Y; ++y) {
    [[unroll]] for (uint x = 0u; x < TILE_X; ++x) {
      operands[y][x] = fetch(image, quad, min(top + y, HEIGHT - 1), min(left + x, WIDTH - 1));
      sums[y][x] = vec4(0.0);
    }
  }

  [[unroll]] for (uint row = 0u; row < SPAN_Y; ++row) {
    vec4 line[SPAN_X];
    [[unroll]] for (uint x = 0u; x < SPAN_X; ++x) {
      line[x] = load_x(image, quad, top * STRIDE_Y + row, left * STRIDE_X + x);
    }
    [[unroll]] for (uint y = 0u; y < TILE_Y; ++y) {
      uint tap_y = row - y * STRIDE_Y;
      if (tap_y >= KERNEL_Y) continue;
      [[unroll]] for (uint tap_x = 0u; tap_x < KERNEL_X; ++tap_x) {
        vec4 weight = load_weight(quad, tap_y, tap_x);
        [[unroll]] for (uint x = 0u; x < TILE_X; ++x) {
          sums[y][x] = fma(line[x * STRIDE_X + tap_x], weight, sums[y][x]);
        }
      }
    }
  }

  [[unroll]] for (uint y = 0u; y < TILE_Y; ++y) {
    [[unroll]] for (uint x = 0u; x < TILE_X; ++x) {
      bool inside = (HEIGHT % TILE_Y == 0 || top + y < HEIGHT) && (WIDTH % TILE_X == 0 || left + x < WIDTH);
      if (inside) finish(sums[y][x], operands[y][x], image, quad, top + y, left + x);
    }
  }
}
