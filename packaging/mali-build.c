// Builds the OpenCL program on standard input for the first GPU, and prints its kernels' names in
// the order in which they were compiled. See mali-compile.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

int main(void) {
    static char text[1 << 20];
    const char *source = text;
    const size_t length = fread(text, 1, sizeof text, stdin);

    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) {
        fputs("Mesa shows no Mali GPU\n", stderr);
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, &length, NULL);
    if (clBuildProgram(program, 1, &device, "-cl-std=CL1.2 -cl-denorms-are-zero", NULL, NULL)) {
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
        fputs(text, stderr);
        return 1;
    }
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof text, text, NULL);
    printf("KERNELS: %s\n", text);
    return 0;
}
