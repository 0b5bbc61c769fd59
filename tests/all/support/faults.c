/* Preloaded into the daemon. While a file of a fault's name is in $FAULT_FOLDER, the fault is on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { CL_OUT_OF_RESOURCES = -5 };

static int is_on(const char *fault)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAULT_FOLDER"), fault);
    return access(path, F_OK) == 0;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, void *offset,
                           void *global, void *local, unsigned wait_count, void *waits, void *event)
{
    while (is_on("device-hangs"))
        usleep(20000);
    if (is_on("device-fails"))
        return CL_OUT_OF_RESOURCES;
    __typeof__(clEnqueueNDRangeKernel) *real = dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel");
    return real(queue, kernel, dimensions, offset, global, local, wait_count, waits, event);
}

static int is_clip(int file)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/clips/");
}

static int flush(long call, int file)
{
    while (is_on("disk-hangs") || (is_on("clips-hang") && is_clip(file)))
        usleep(20000);
    return syscall(call, file);
}

int fsync(int file) { return flush(SYS_fsync, file); }
int fdatasync(int file) { return flush(SYS_fdatasync, file); }

/* Seconds, as the target of a symbolic link, which is read in one call. */
static long long clock_shift(void)
{
    char path[PATH_MAX], seconds[32] = "";
    snprintf(path, sizeof path, "%s/clock-shift", getenv("FAULT_FOLDER"));
    return readlink(path, seconds, sizeof seconds - 1) > 0 ? atoll(seconds) : 0;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = syscall(SYS_clock_gettime, clock, time);
    if (status == 0 && clock == CLOCK_REALTIME)
        time->tv_sec += clock_shift();
    return status;
}

/* SQLite writes through this. On a full disk, files keep their room and get no more. */
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset)
{
    struct stat status;
    if (is_on("disk-is-full") && fstat(file, &status) == 0 && offset + (off64_t)count > status.st_size) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}
