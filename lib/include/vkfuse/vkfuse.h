/* vkfuse: load a model, compile it once, and run it many times on your own memory.
 *
 * Errors. A function that can fail returns NULL, or an error that the caller frees. A failed call changes
 * nothing but the content of output buffers. After VKFUSE_ERROR_DEVICE, free the session and compile again.
 *
 * Threads. One thread at a time may use a model or a session. Threads may share a device. A session needs
 * neither the model nor the device handle that it came from. */

#ifndef VKFUSE_VKFUSE_H
#define VKFUSE_VKFUSE_H

#include <stddef.h>
#include <stdint.h>

#define VKFUSE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vkfuse_device vkfuse_device;
typedef struct vkfuse_error vkfuse_error;
typedef struct vkfuse_model vkfuse_model;
typedef struct vkfuse_session vkfuse_session;

typedef enum vkfuse_error_kind {
  VKFUSE_ERROR_USAGE = 1,
  VKFUSE_ERROR_INVALID = 2,     /* the model or an input breaks a rule */
  VKFUSE_ERROR_UNSUPPORTED = 3, /* the model is valid, but vkfuse cannot run it */
  VKFUSE_ERROR_DEVICE = 4
} vkfuse_error_kind;

/* An input or an output: dense and row-major. A bool is a byte that is 0 or 1. */
typedef struct vkfuse_tensor_info {
  const char* name;
  const char* dtype; /* such as "float32", "bfloat16", "int64", "uint8" or "bool" */
  size_t rank;
  const int64_t* shape; /* -1 for a dimension that is still open, and then `bytes` is 0 */
  size_t bytes;
} vkfuse_tensor_info;

/* The caller's memory, aligned to its element type. An input's is only read. */
typedef struct vkfuse_buffer {
  void* data;
  size_t bytes;
} vkfuse_buffer;

/* A tensor with its elements. */
typedef struct vkfuse_tensor {
  vkfuse_tensor_info info;
  const void* data;
} vkfuse_tensor;

/* A flag of the command line without its dashes, such as "precision" and "fp16". A switch is "0" or "1". */
typedef struct vkfuse_option {
  const char* key;
  const char* value;
} vkfuse_option;

VKFUSE_API const char* vkfuse_version(void);

VKFUSE_API vkfuse_error_kind vkfuse_error_get_kind(const vkfuse_error* error);
VKFUSE_API const char* vkfuse_error_get_message(const vkfuse_error* error);
VKFUSE_API void vkfuse_error_free(vkfuse_error* error);

/* Reads a .json graph or an .onnx file. The model then no longer needs its files. */
VKFUSE_API vkfuse_error* vkfuse_model_load(const char* path, vkfuse_model** model);
VKFUSE_API void vkfuse_model_free(vkfuse_model* model);
/* Binds the open dimensions of an input, replacing an earlier shape. */
VKFUSE_API vkfuse_error* vkfuse_model_set_shape(vkfuse_model* model, const char* input, const int64_t* shape,
                                                size_t rank);
/* Makes an input a constant, with a copy of `value`: for one that decides a shape, or to replace a default.
 */
VKFUSE_API vkfuse_error* vkfuse_model_set_constant(vkfuse_model* model, const char* input,
                                                   vkfuse_buffer value);
/* As in vkfuse_option. Each "keep-fp32" adds a node, and an empty "cache-dir" means no cache. */
VKFUSE_API vkfuse_error* vkfuse_model_set_option(vkfuse_model* model, const char* key, const char* value);

/* Opens a device for several sessions, which then hold each weight once. It takes the options of the device
 * and the cache. */
VKFUSE_API vkfuse_error* vkfuse_device_open(const vkfuse_option* options, size_t count,
                                            vkfuse_device** device);
VKFUSE_API void vkfuse_device_free(vkfuse_device* device);
VKFUSE_API const char* vkfuse_device_name(const vkfuse_device* device);
/* Of the weights that it holds now. */
VKFUSE_API uint64_t vkfuse_device_weight_bytes(const vkfuse_device* device);

/* Makes a session that takes any shape which the model allows, on `device` or, if that is NULL, on one of its
 * own. If no shape is open, it compiles at once. Otherwise its outputs have only their names until
 * vkfuse_infer gives them. */
VKFUSE_API vkfuse_error* vkfuse_session_open(const vkfuse_model* model, vkfuse_device* device,
                                             vkfuse_session** session);
/* The same on a device of its own, where an open shape is an error. */
VKFUSE_API vkfuse_error* vkfuse_compile(const vkfuse_model* model, vkfuse_session** session);
VKFUSE_API void vkfuse_session_free(vkfuse_session* session);
/* In the model's order, less the constants; NULL past the last. They live as long as the session. */
VKFUSE_API const vkfuse_tensor_info* vkfuse_session_input(const vkfuse_session* session, size_t index);
VKFUSE_API const vkfuse_tensor_info* vkfuse_session_output(const vkfuse_session* session, size_t index);
/* Takes a buffer for each input and each output, and returns when the outputs are written. An output may not
 * overlap any other buffer. */
VKFUSE_API vkfuse_error* vkfuse_run(vkfuse_session* session, const vkfuse_buffer* inputs, size_t input_count,
                                    const vkfuse_buffer* outputs, size_t output_count);
/* Takes inputs by name, with their shapes, and compiles if those are new. An input that has a default may be
 * left out. The outputs come in the model's order, and belong to the session until its next run. */
VKFUSE_API vkfuse_error* vkfuse_infer(vkfuse_session* session, const vkfuse_tensor* inputs,
                                      size_t input_count, const vkfuse_tensor** outputs,
                                      size_t* output_count);
/* A copy of the carried values, under their inputs' names. It holds until the next such call. To go back to
 * them, give them to vkfuse_infer. */
VKFUSE_API vkfuse_error* vkfuse_session_state(vkfuse_session* session, const vkfuse_tensor** values,
                                              size_t* count);
/* Forgets the carried values, so that the next run is a first one. */
VKFUSE_API void vkfuse_session_reset(vkfuse_session* session);
/* How many times it has planned and compiled. */
VKFUSE_API size_t vkfuse_session_compilations(const vkfuse_session* session);

#ifdef __cplusplus
}
#endif

#endif
