#include "sm90/shapes.h"

TB_DECLARE_IMAGE(tb_sm90_direct_image);
TB_DECLARE_IMAGE(tb_sm90_promoted_image);
TB_DECLARE_IMAGE(tb_sm90_integer_image);
TB_DECLARE_IMAGE(tb_sm90_dmma_image);

#define SHAPE(kernel, summation, tile_m, tile_n, array)                                                      \
    tb_sm90_shape kernel = {summation, tile_m, tile_n, {.image = (array), .name = #kernel}, false}
#define TRAY_SHAPE(kernel, summation, tile_n)                                                                \
    tb_sm90_shape kernel = {summation, 128, tile_n, {.image = tb_sm90_dmma_image, .name = #kernel}, true}

SHAPE(tb_sm90_direct_128x256, TB_SUM_DIRECT, 128, 256, tb_sm90_direct_image);
SHAPE(tb_sm90_direct_128x192, TB_SUM_DIRECT, 128, 192, tb_sm90_direct_image);
SHAPE(tb_sm90_direct_128x128, TB_SUM_DIRECT, 128, 128, tb_sm90_direct_image);
SHAPE(tb_sm90_direct_128x64, TB_SUM_DIRECT, 128, 64, tb_sm90_direct_image);
SHAPE(tb_sm90_direct_64x128, TB_SUM_DIRECT, 64, 128, tb_sm90_direct_image);
SHAPE(tb_sm90_direct_64x64, TB_SUM_DIRECT, 64, 64, tb_sm90_direct_image);
SHAPE(tb_sm90_promoted_128x256, TB_SUM_PROMOTED, 128, 256, tb_sm90_promoted_image);
SHAPE(tb_sm90_promoted_128x192, TB_SUM_PROMOTED, 128, 192, tb_sm90_promoted_image);
SHAPE(tb_sm90_promoted_128x128, TB_SUM_PROMOTED, 128, 128, tb_sm90_promoted_image);
SHAPE(tb_sm90_promoted_64x64, TB_SUM_PROMOTED, 64, 64, tb_sm90_promoted_image);
SHAPE(tb_sm90_integer_128x256, TB_SUM_INTEGER, 128, 256, tb_sm90_integer_image);
SHAPE(tb_sm90_integer_128x128, TB_SUM_INTEGER, 128, 128, tb_sm90_integer_image);
SHAPE(tb_sm90_integer_64x64, TB_SUM_INTEGER, 64, 64, tb_sm90_integer_image);
SHAPE(tb_sm90_f64_128x128, TB_SUM_F64, 128, 128, tb_sm90_dmma_image);
SHAPE(tb_sm90_f64_64x128, TB_SUM_F64, 64, 128, tb_sm90_dmma_image);
SHAPE(tb_sm90_c128_128x64, TB_SUM_C128, 128, 64, tb_sm90_dmma_image);
SHAPE(tb_sm90_c128_64x64, TB_SUM_C128, 64, 64, tb_sm90_dmma_image);
TRAY_SHAPE(tb_sm90_f64_128x128_tray, TB_SUM_F64, 128);
TRAY_SHAPE(tb_sm90_c128_128x64_tray, TB_SUM_C128, 64);
