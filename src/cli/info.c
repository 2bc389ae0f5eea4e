// tileblas info: what this machine can run, and why not the rest.
#include "cli/commands.h"
#include "core/settings.h"
#include "cuda/gpu.h"
#include "dispatch/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: tileblas info\n\n"
    "Shows the devices, the back ends and why any is unavailable, and the settings.\n";

static void print_devices(void) {
    puts("\ndevices");
    for (int ordinal = 0; ordinal < tb_gpu_count(); ordinal++) {
        const tb_device *device = tb_gpu_device(ordinal);
        printf("  gpu %-6d%s, compute capability %d.%d, %d SMs, %.1f GiB at %.2f TB/s, %zu MiB of L2\n",
               ordinal, device->name, device->capability / 10, device->capability % 10, device->sm_count,
               (double)device->memory_bytes / (1 << 30), device->bytes_per_second / 1e12,
               device->l2_bytes >> 20);
    }
    if (tb_gpu_absence())
        printf("  %-10snone: %s\n", "gpu", tb_gpu_absence());
}

// Why a back end cannot be used, or NULL.
static const char *absence(tileblas_backend backend) {
    if (backend == TILEBLAS_BACKEND_CPU)
        return NULL;
    if (tb_gpu_absence())
        return tb_gpu_absence();
    if (backend == TILEBLAS_BACKEND_CUBLASLT)
        return NULL;
    for (int ordinal = 0; ordinal < tb_gpu_count(); ordinal++)
        if (tb_native_backend(tb_gpu_device(ordinal)) == backend)
            return NULL;
    return backend == TILEBLAS_BACKEND_SM90 ? "it needs a GPU of compute capability 9.0"
                                            : "it needs a GPU of compute capability 10.0 or 10.3";
}

static void print_backends(void) {
    puts("\nback ends");
    for (tileblas_backend backend = TILEBLAS_BACKEND_CPU; backend <= TILEBLAS_BACKEND_CUBLASLT; backend++) {
        const char *why_not = absence(backend);
        printf("  %-10s%s%s\n", tb_backend_name(backend), why_not ? "unavailable: " : "available",
               why_not ? why_not : "");
    }
}

static int print_settings(void) {
    tb_settings settings = {.workspace_limit = TB_INHERITED_LIMIT};
    if (tb_resolve_settings(&settings) != TILEBLAS_OK) {
        (void)fprintf(stderr, "tileblas info: %s\n", tileblas_last_error());
        return EXIT_FAILURE;
    }
    puts("\nsettings");
    printf("  TILEBLAS_BACKEND          %s\n", tb_backend_name(settings.backend));
    printf("  TILEBLAS_PRECISION        %s\n", tb_precision_name(settings.precision));
    printf("  TILEBLAS_WORKSPACE_LIMIT  %zu\n", settings.workspace_limit);
    printf("  TILEBLAS_LOG              %d\n", tb_log_is_enabled());
    return EXIT_SUCCESS;
}

int tb_info_command(int argc, char **argv) {
    if (argc > 1) {
        bool asked = strcmp(argv[1], "--help") == 0;
        (void)fputs(usage, asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : TB_EXIT_USAGE;
    }
    printf("tileblas %s\n", tileblas_version());
    print_devices();
    print_backends();
    return print_settings();
}
