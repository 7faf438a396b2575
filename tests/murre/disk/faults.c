// A library for LD_PRELOAD that fails a chosen write or sync of the files under $MURRE_DATA.
// The test gives its orders, and reads what came of them, in the file that $DISK_FAULTS_FILE names.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum kind { NONE, WRITE, SYNC };

// library.rs knows where each of these lies.
static struct {
    // Calls of this kind are counted down, and the one that reaches zero fails.
    _Atomic int64_t countdown;
    _Atomic int64_t error;
    // Every write and sync after that one fails too.
    _Atomic int64_t lasts;
    _Atomic int64_t failures;
    _Atomic int64_t kind;
    // Of every kind, failed or not.
    _Atomic int64_t calls;
} *orders;

static char folder[PATH_MAX];

__attribute__((constructor)) static void start(void) {
    int file = open(getenv("DISK_FAULTS_FILE"), O_RDWR);
    void *shared = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED || !realpath(getenv("MURRE_DATA"), folder)) abort();
    close(file);
    orders = shared;
}

static int is_in_folder(int file) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, folder, strlen(folder)) == 0;
}

static int fails(int file, enum kind kind) {
    if (!orders || !is_in_folder(file)) return 0;
    orders->calls++;
    if (orders->kind == NONE) return 0;
    int is_broken = orders->lasts && orders->failures > 0;
    if (!is_broken && (orders->kind != kind || --orders->countdown != 0)) return 0;
    orders->failures++;
    return 1;
}

static int refuse(void) {
    errno = orders->error;
    return -1;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t offset) {
    if (!fails(file, WRITE)) return REAL(pwrite64)(file, bytes, length, offset);
    // The write that fills a disk is torn.
    if (orders->error == ENOSPC && orders->failures == 1) REAL(pwrite64)(file, bytes, length / 2, offset);
    return refuse();
}

ssize_t pwrite(int file, const void *bytes, size_t length, off_t offset) {
    return pwrite64(file, bytes, length, offset);
}

ssize_t write(int file, const void *bytes, size_t length) {
    return fails(file, WRITE) ? refuse() : REAL(write)(file, bytes, length);
}

int ftruncate64(int file, off64_t length) { return fails(file, WRITE) ? refuse() : REAL(ftruncate64)(file, length); }

int ftruncate(int file, off_t length) { return ftruncate64(file, length); }

int fsync(int file) { return fails(file, SYNC) ? refuse() : REAL(fsync)(file); }

int fdatasync(int file) { return fails(file, SYNC) ? refuse() : REAL(fdatasync)(file); }
