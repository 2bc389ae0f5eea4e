#include "sm90/consumer.cuh"
#include "sm90/kernel.cuh"

TB_SM90_KERNEL(tb_sm90_promoted_128x256, Consumer, TB_SUM_PROMOTED, 128, 256)
TB_SM90_KERNEL(tb_sm90_promoted_128x192, Consumer, TB_SUM_PROMOTED, 128, 192)
TB_SM90_KERNEL(tb_sm90_promoted_128x128, Consumer, TB_SUM_PROMOTED, 128, 128)
TB_SM90_KERNEL(tb_sm90_promoted_64x64, Consumer, TB_SUM_PROMOTED, 64, 64)
