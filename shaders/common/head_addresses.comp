#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(buffer_reference, buffer_reference_align = 4) readonly restrict buffer At_uint { uint items[]; };
layout(buffer_reference, buffer_reference_align = 4) readonly restrict buffer At_int { int items[]; };
layout(buffer_reference, buffer_reference_align = 8) readonly restrict buffer At_uvec2 { uvec2 items[]; };
layout(buffer_reference, buffer_reference_align = 16) readonly restrict buffer At_uvec4 { uvec4 items[]; };
layout(buffer_reference, buffer_reference_align = 16) readonly restrict buffer At_ivec4 { ivec4 items[]; };
layout(buffer_reference, buffer_reference_align = 16) readonly restrict buffer At_vec4 { vec4 items[]; };
layout(buffer_reference, buffer_reference_align = 4) writeonly restrict buffer To_uint { uint items[]; };
layout(buffer_reference, buffer_reference_align = 4) writeonly restrict buffer To_int { int items[]; };
layout(buffer_reference, buffer_reference_align = 4) writeonly restrict buffer To_float { float items[]; };
layout(buffer_reference, buffer_reference_align = 8) writeonly restrict buffer To_uvec2 { uvec2 items[]; };
layout(buffer_reference, buffer_reference_align = 16) writeonly restrict buffer To_ivec4 { ivec4 items[]; };
layout(buffer_reference, buffer_reference_align = 16) writeonly restrict buffer To_vec4 { vec4 items[]; };
