"""The elements beside OpenCV, for error and time, in one run: `make bench [DATA=folder]`."""

import ctypes

# Mesa 22's Clover driver crashes if it is loaded after OpenCV or Matplotlib, so drivers come first.
ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
