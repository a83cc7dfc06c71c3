// What all attention kernels do with scores. If SELECTS, load_kept says which scores count, and the mask alone
// stands for the others. MODE says which queries get weights of zero where a softmax would give NaN.

struct Masks { bvec4 kept; vec4 added; };

Masks load_masks(uint head, uint query, uint key) {
  Masks masks = Masks(bvec4(true), vec4(0.0));
#if SELECTS
  masks.kept = bvec4(load_kept(head, query, key));
#endif
#if MASKED
  masks.added = load_mask(head, query, key);
#endif
  return masks;
}

vec4 with_masks(vec4 score, Masks masks) {
  if (SELECTS == 1) score = mix(vec4(0.0), score, masks.kept);
  return MASKED == 1 ? score + masks.added : score;
}

vec4 masked(vec4 score, uint head, uint query, uint key) { return with_masks(score, load_masks(head, query, key)); }

#if MODE == ZERO_IF_UNDEFINED
// Hides scores that are NaN or plus infinity, so that only the row's sum shows them. Returns its term.
float hide_undefined(inout vec4 score) {
  bvec4 defined = bvec4(float_less(score, vec4(uintBitsToFloat(0x7f800000u))));
  score = mix(vec4(uintBitsToFloat(0xff800000u)), score, defined);
  return all(defined) ? 0.0 : uintBitsToFloat(0x7fc00000u);
}
#endif

// Weights of zero still pass on a NaN or an infinity among the values.
vec4 weighted_mean(vec4 total, float sum) {
#if MODE == ZERO_IF_UNDEFINED
  if (nan_lanes(vec4(sum)).x) return float_mul(total, vec4(0.0));
#endif
  return MODE != NEVER_ZERO && sum == 0.0 ? total : total / sum;
}
