#include "sm90/consumer.cuh"
#include "sm90/kernel.cuh"

TB_SM90_KERNEL(tb_sm90_direct_128x256, Consumer, TB_SUM_DIRECT, 128, 256)
TB_SM90_KERNEL(tb_sm90_direct_128x192, Consumer, TB_SUM_DIRECT, 128, 192)
TB_SM90_KERNEL(tb_sm90_direct_128x128, Consumer, TB_SUM_DIRECT, 128, 128)
TB_SM90_KERNEL(tb_sm90_direct_128x64, Consumer, TB_SUM_DIRECT, 128, 64)
TB_SM90_KERNEL(tb_sm90_direct_64x128, Consumer, TB_SUM_DIRECT, 64, 128)
TB_SM90_KERNEL(tb_sm90_direct_64x64, Consumer, TB_SUM_DIRECT, 64, 64)
