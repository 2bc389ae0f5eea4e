#include "dispatch/place.h"

#include "core/error.h"

static tileblas_status note_gpu(tb_placement *placement, tb_location location) {
    if (location.memory != TB_DEVICE_MEMORY)
        return TILEBLAS_OK;
    if (placement->ordinal >= 0 && placement->ordinal != location.ordinal)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "one operand is on GPU %d but another is on GPU %d",
                       placement->ordinal, location.ordinal);
    placement->ordinal = location.ordinal;
    return TILEBLAS_OK;
}

tileblas_status tb_place(const tb_problem *problem, tb_location sizes, tb_placement *placement) {
    const tileblas_matrix *views[] = TB_VIEWS_OF(problem);
    *placement = (tb_placement){.ordinal = -1};
    for (int i = 0; i < TB_VIEW_COUNT; i++) {
        if (!views[i]->data)
            continue;
        tb_location location = tb_locate(views[i]->data);
        TB_TRY(note_gpu(placement, location));
        placement->views[i] = location.memory;
        placement->on_host |= location.memory == TB_HOST_MEMORY;
        placement->on_device |= location.memory == TB_DEVICE_MEMORY;
        placement->managed |= location.memory == TB_MANAGED_MEMORY;
    }
    return note_gpu(placement, sizes);
}
