// A max pool of lane_results.comp. The workgroup's lines are a block of the convolution's output, BAND pixels wide,
// which holds the windows of BLOCK_Y x BLOCK_X outputs. A tap in the padding repeats the nearest pixel.

#if HAS_HALVES
#define Taps f16vec4
#else
#define Taps vec4
#endif

const uint BLOCKS_Y = (HEIGHT + BLOCK_Y - 1) / BLOCK_Y;
const uint BLOCKS_X = (WIDTH + BLOCK_X - 1) / BLOCK_X;
const uint POOLED = BLOCK_Y * BLOCK_X * KEPT_QUADS;

// `corner` is where the block starts in the picture.
vec4 pooled(ivec2 corner, uvec2 own, uint quad) {
  Taps top = Taps(0.0);
  Taps sizes = Taps(0.0);  // NaN if any input is
  [[unroll]] for (uint tap = 0u; tap < KERNEL_Y * KERNEL_X; ++tap) {
    ivec2 at = ivec2(own * uvec2(STRIDE_X, STRIDE_Y) + uvec2(tap % KERNEL_X, tap / KERNEL_X));
    if (IS_PADDED == 1) at = clamp(at, -corner, ivec2(INPUT_WIDTH - 1, INPUT_HEIGHT - 1) - corner);
    Taps x = Taps(halves_of(kept[place_of_kept(uint(at.y * BAND + at.x), quad / 4u) + quad % 4u]));
    top = tap == 0u ? x : max(top, x);
    sizes += abs(x);
  }
  return keeping_nan(vec4(top), vec4(sizes));
}

void run_sequel() {
  uint block = first_kept.x / KEPT_LINES;
  uint image = block / (BLOCKS_Y * BLOCKS_X);
  uvec2 start = uvec2(block % BLOCKS_X * BLOCK_X, block / BLOCKS_X % BLOCKS_Y * BLOCK_Y);
  ivec2 corner = ivec2(start) * ivec2(STRIDE_X, STRIDE_Y) - ivec2(PAD_X, PAD_Y);
  barrier();
  [[dont_unroll]] for (uint item = gl_LocalInvocationID.x; item < POOLED; item += THREADS) {
    uvec2 own = uvec2(item / KEPT_QUADS % BLOCK_X, item / (KEPT_QUADS * BLOCK_X));
    uvec2 at = start + own;
    uint quad = first_kept.y + item % KEPT_QUADS;
    if (at.x >= WIDTH || at.y >= HEIGHT || quad >= PRODUCT_QUADS) continue;
    finish_next(pooled(corner, own, item % KEPT_QUADS), fetch_next(image, quad, at.y, at.x), image, quad, at.y, at.x);
  }
}
