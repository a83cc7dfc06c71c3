/* Runs a model with three floats in and three out on ones, and prints the result. */
#include <stdio.h>
#include <vkfuse/vkfuse.h>

int main(int argc, char** argv) {
  float x[3] = {1, 1, 1}, y[3];
  const vkfuse_buffer input = {x, sizeof x}, output = {y, sizeof y};
  vkfuse_model* model = NULL;
  vkfuse_session* session = NULL;
  vkfuse_error* error = vkfuse_model_load(argc > 1 ? argv[1] : "model.onnx", &model);
  if (!error) error = vkfuse_compile(model, &session);
  if (!error) error = vkfuse_run(session, &input, 1, &output, 1);
  if (!error) printf("%g\n%g\n%g\n", y[0], y[1], y[2]);
  if (error) fprintf(stderr, "%s\n", vkfuse_error_get_message(error));
  const int status = error != NULL;
  vkfuse_error_free(error);
  vkfuse_session_free(session);
  vkfuse_model_free(model);
  return status;
}
