// An OpenCL layer that makes a CPU runtime pose as the driver that POSE_AS names, and appends the
// calls that matter to the file LAYER_LOG. Any file that can be mapped serves as a DMA-BUF.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HANDLE_DMA_BUF_KHR 0x2067

static const struct Driver {
    const char *name, *platform, *extensions;
} DRIVERS[] = {
    {"mali", "ARM Platform", "cl_arm_import_memory cl_arm_import_memory_dma_buf"},
    {"refusing-mali", "ARM Platform", "cl_arm_import_memory cl_arm_import_memory_dma_buf"},
    {"intel", "Intel(R) OpenCL Graphics", "cl_khr_external_memory"},
    {"conformant", "Other", "cl_khr_external_memory cl_khr_external_memory_dma_buf"},
    {"rusticl", "rusticl", ""},
}, *driver = DRIVERS;

static const struct _cl_icd_dispatch *next;
static struct _cl_icd_dispatch own;

static int poses_as(const char *name) { return !strcmp(driver->name, name); }

static void note(const char *call) {
    FILE *log = fopen(getenv("LAYER_LOG"), "a");
    fprintf(log, "%s\n", call);
    fclose(log);
}

static cl_int answer(const void *value, size_t size, void *into, size_t *size_into) {
    if (into) memcpy(into, value, size);
    if (size_into) *size_into = size;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info what, size_t room, void *into, size_t *size) {
    if (what == CL_PLATFORM_NAME) return answer(driver->platform, strlen(driver->platform) + 1, into, size);
    return next->clGetPlatformInfo(id, what, room, into, size);
}

static cl_int device_info(cl_device_id id, cl_device_info what, size_t room, void *into, size_t *size) {
    if (what == CL_DEVICE_EXTENSIONS) return answer(driver->extensions, strlen(driver->extensions) + 1, into, size);
    return next->clGetDeviceInfo(id, what, room, into, size);
}

static cl_mem import(cl_context context, cl_mem_flags flags, int fd, size_t size, cl_int *status) {
    note("import");
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED || poses_as("refusing-mali")) {
        *status = CL_INVALID_OPERATION;
        return NULL;
    }
    return next->clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, memory, status);
}

static cl_mem import_arm(cl_context context, cl_mem_flags flags, const cl_import_properties_arm *kind, int *fd,
                         size_t size, cl_int *status) {
    const int is_dma_buf = kind[0] == CL_IMPORT_TYPE_ARM && kind[1] == CL_IMPORT_TYPE_DMA_BUF_ARM && !kind[2];
    return import(context, flags, is_dma_buf ? *fd : -1, size, status);
}

static cl_mem import_khronos(cl_context context, const cl_mem_properties *handle, cl_mem_flags flags, size_t size,
                             void *host, cl_int *status) {
    const int fd = handle[0] == HANDLE_DMA_BUF_KHR && !handle[2] && !host ? (int)handle[1] : -1;
    const cl_mem buffer = import(context, flags, fd, size, status);
    if (poses_as("conformant")) close(fd);
    return buffer;
}

static cl_int acquire(void) { return note("acquire"), CL_SUCCESS; }
static cl_int release(void) { return note("release"), CL_SUCCESS; }

static void *function(cl_platform_id id, const char *name) {
    if (!strcmp(name, "clImportMemoryARM")) return import_arm;
    if (!strcmp(name, "clEnqueueAcquireExternalMemObjectsKHR")) return acquire;
    if (!strcmp(name, "clEnqueueReleaseExternalMemObjectsKHR")) return release;
    return next->clGetExtensionFunctionAddressForPlatform(id, name);
}

static cl_int wait_for(cl_uint count, const cl_event *events) {
    return note("wait"), next->clWaitForEvents(count, events);
}

static cl_int finish(cl_command_queue queue) { return note("wait"), next->clFinish(queue); }

static void *map(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags, size_t offset, size_t size,
                 cl_uint count, const cl_event *after, cl_event *done, cl_int *status) {
    return note("map"), next->clEnqueueMapBuffer(queue, buffer, block, flags, offset, size, count, after, done, status);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void *into, size_t *size) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return what == CL_LAYER_API_VERSION ? answer(&version, sizeof version, into, size) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *own_entries,
                   const struct _cl_icd_dispatch **dispatch) {
    while (!poses_as(getenv("POSE_AS"))) driver++;
    next = target;
    own.clGetPlatformInfo = platform_info;
    own.clGetDeviceInfo = device_info;
    own.clCreateBufferWithProperties = import_khronos;
    own.clGetExtensionFunctionAddressForPlatform = function;
    own.clWaitForEvents = wait_for;
    own.clFinish = finish;
    own.clEnqueueMapBuffer = map;
    *own_entries = sizeof own / sizeof(void *);
    *dispatch = &own;
    return CL_SUCCESS;
}
