#include "sm90/split_rows.h"

#include "sm90/launch.h"

static const char *refusal(const void *config, const tb_problem *product, const tb_target *target) {
    const tb_sm90_variant *variant = config;
    if (variant->splits_k && product->c.data == product->d.data)
        return "the pass that adds the slices of k would overwrite c under a veto";
    return tb_sm90_tiling_refusal(variant, product, target);
}

static double seconds(const void *variant, const tb_problem *product, const tb_planes *planes,
                      const tb_target *target) {
    return tb_sm90_seconds(variant, product, planes, target);
}

static tileblas_status launch(const void *variant, const tb_problem *product, const tb_planes *planes,
                              const tb_target *target) {
    return tb_sm90_launch(variant, product, planes, target);
}

const tb_plane_multiplier tb_sm90_plane_multiplier = {refusal, seconds, launch};
