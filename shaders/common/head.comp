#extension GL_EXT_control_flow_attributes : require
#if PRESERVE_NAN
#extension GL_EXT_spirv_intrinsics : require
// SignedZeroInfNanPreserve for 32-bit floats. Without it a driver may assume that every value is finite.
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);
#define LOWEST uintBitsToFloat(0xff800000u)
// NMax, which passes over a NaN in `a`. Plain `max` leaves that undefined.
spirv_instruction(set = "GLSL.std.450", id = 80) vec4 greater_number(vec4 a, vec4 b);
#else
vec4 greater_number(vec4 a, vec4 b) { return mix(b, a, greaterThan(a, b)); }
#define LOWEST -3.402823466e38
#endif
