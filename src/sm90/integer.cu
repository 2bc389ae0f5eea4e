#include "sm90/consumer.cuh"
#include "sm90/kernel.cuh"

TB_SM90_KERNEL(tb_sm90_integer_128x256, Consumer, TB_SUM_INTEGER, 128, 256)
TB_SM90_KERNEL(tb_sm90_integer_128x128, Consumer, TB_SUM_INTEGER, 128, 128)
TB_SM90_KERNEL(tb_sm90_integer_64x64, Consumer, TB_SUM_INTEGER, 64, 64)
