// A thread samples one bin of one region, for four channels. Each vec2 is across and down.

void run(uint group) {
  uint item = group * THREADS + gl_LocalInvocationID.x;
  uint quad = quad_of(item);
  uint row = row_of(item);
  if (quad >= QUADS) return;

  const vec2 SIZE = vec2(WIDTH, HEIGHT);
  const vec2 BINS = vec2(BINS_ACROSS, BINS_DOWN);
  uint image = min(uint(load_image(row).x), IMAGES - 1u);
  precise vec4 box = load_box(row) * SCALE - (CENTRED == 1 ? 0.5 : 0.0);
  precise vec2 extent = CENTRED == 1 ? box.zw - box.xy : max(box.zw - box.xy, 1.0);
  vec2 width = extent / BINS;
  // A quotient that is a little too large must not add a sample.
  vec2 count = RATIO > 0 ? vec2(RATIO) : max(ceil(width), 0.0);
  if (RATIO == 0) count = max(count - vec2(greaterThanEqual((count - 1.0) * BINS, extent)), 0.0);
  vec2 gap = width / count;
  vec2 first = box.xy + bin_of(row) * width + gap / 2.0;
  // However large the region is, only so many samples lie in the picture.
  vec2 skipped = RATIO > 0 ? vec2(0.0) : max(floor((-1.0 - first) / gap), 0.0);
  vec2 taken = RATIO > 0 ? count : min(count - skipped, 2.0 * SIZE + 6.0);

  vec4 total = vec4(AVERAGES == 1 ? 0.0 : LOWEST);
  float inside = 0.0;
  for (float down = 0.0; down < taken.y; ++down) {
    for (float across = 0.0; across < taken.x; ++across) {
      vec2 at = first + (skipped + vec2(across, down)) * gap;
      if (!all(greaterThanEqual(at, vec2(-1.0))) || any(greaterThan(at, SIZE))) continue;
      ++inside;
      at = clamp(at, vec2(0.0), SIZE - 1.0);
      [[unroll]] for (uint corner = 0u; corner < 4u; ++corner) {
        uvec2 side = uvec2(corner % 2u, corner / 2u);
        uvec2 pixel = min(uvec2(at) + side, uvec2(SIZE) - 1u);
        vec2 shares = mix(1.0 - fract(at), fract(at), bvec2(side));
        vec4 term = load_x(quad, image, pixel.y, pixel.x) * (shares.x * shares.y);
        total = AVERAGES == 1 ? total + term : float_max(total, term);
      }
    }
  }
  float samples = max(count.x * count.y, 1.0);
  if (AVERAGES == 0 && inside < samples) total = float_max(total, vec4(0.0));
  finish(AVERAGES == 1 ? total / samples : total, fetch(quad, row), quad, row);
}
