// Cooperative matrices that the lanes fill and read themselves: activations X times weights W.
//
// A lane holds X_RUNS runs of X_RUN activations and SUM_RUNS quads of sums in each fragment. The macros *_ROW and
// *_PLACE say where run i lies in the fragment, and *_ELEMENTS which components it is. *_ORDER says which
// of our columns each of the device's stands for.

#if TRANSPOSED
#define FragmentX FragmentB
#define FragmentW FragmentA
#define MULTIPLY(x, w, sum) coopMatMulAdd(w, x, sum)
#else
#define FragmentX FragmentA
#define FragmentW FragmentB
#define MULTIPLY(x, w, sum) coopMatMulAdd(x, w, sum)
#endif
#define lane gl_SubgroupInvocationID

// Which of the lane's X_HELD_ROWS or HELD_ROWS rows a run lies in.
#define X_SLOT(i) ((i) * X_HELD_ROWS / X_RUNS)
#define SUM_SLOT(i) ((i) * HELD_ROWS / SUM_RUNS)

uint in_order(uvec2 order, uint at) { return at - at % 16u + (((at % 16u < 8u ? order.x : order.y) >> at % 8u * 4u) & 15u); }

f16vec4 halves_of(uvec2 words) { return f16vec4(unpackFloat2x16(words.x), unpackFloat2x16(words.y)); }

// A load gives X_UNIT activations, and four such quads are a block of the depth. These are the quad that holds run i
// of fragment k, and the part of that quad that the run is.
uint x_quad(uint k, uint i) { return k * FRAGMENT_K % (4 * X_UNIT) / X_UNIT + X_PLACE(i) * X_RUN / X_UNIT; }
uint x_component(uint i, uint j) { return X_RUN == X_UNIT ? j : X_PLACE(i) % X_UNIT; }

#if OF_BYTES
void put_loaded(inout FragmentX x, uint i, uvec2 words) {
  [[unroll]] for (uint j = 0u; j < X_RUN; ++j) {
    uint at = x_component(i, j);
    x[X_ELEMENTS[i * X_RUN + j]] = int8_t((at < 4u ? words.x : words.y) >> at % 4u * 8u);
  }
}
#else
void put_run(inout FragmentX x, uint i, f16vec4 quad) {
  [[unroll]] for (uint j = 0u; j < X_RUN; ++j) x[X_ELEMENTS[i * X_RUN + j]] = quad[x_component(i, j)];
}

void put_loaded(inout FragmentX x, uint i, uvec2 words) { put_run(x, i, halves_of(words)); }
#endif

// Word i of those in which weights are packed.
void put_word(inout FragmentW w, uint i, uvec4 word) {
  [[unroll]] for (uint j = 0u; j < 4u; ++j) {
    f16vec2 pair = unpackFloat2x16(word[j]);
    w[8 * i + 2 * j] = pair.x;
    w[8 * i + 2 * j + 1] = pair.y;
  }
}

vec4 quad_of_sums(FragmentSum sum, uint i) {
  return vec4(sum[SUM_ELEMENTS[4 * i]], sum[SUM_ELEMENTS[4 * i + 1]], sum[SUM_ELEMENTS[4 * i + 2]], sum[SUM_ELEMENTS[4 * i + 3]]);
}

float greatest_of(vec4 x) { return max(max(x.x, x.y), max(x.z, x.w)); }

// Over the lanes whose numbers differ only in the bits of `peers`.
float greatest_among(float x, const uint peers) {
  [[unroll]] for (uint bit = 1u; bit < SUBGROUP; bit *= 2u) {
    if ((peers & bit) != 0u) x = max(x, subgroupShuffleXor(x, bit));
  }
  return x;
}

float sum_among(float x, const uint peers) {
  [[unroll]] for (uint bit = 1u; bit < SUBGROUP; bit *= 2u) {
    if ((peers & bit) != 0u) x += subgroupShuffleXor(x, bit);
  }
  return x;
}
