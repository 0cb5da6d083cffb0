"""TensorRT 10 and later, on a Jetson or a desktop GPU.

The `tensorrt` module and CUDA's runtime are passed in, so that tests can stand in for a GPU.
"""
