#include "sm90/dmma_consumer.cuh"
#include "sm90/kernel.cuh"

TB_SM90_KERNEL(tb_sm90_f64_128x128, DmmaConsumer, TB_SUM_F64, 128, 128)
TB_SM90_KERNEL(tb_sm90_f64_128x128_tray, DmmaConsumer, TB_SUM_F64, 128, 128, /*HasTray=*/true)
TB_SM90_KERNEL(tb_sm90_f64_64x128, DmmaConsumer, TB_SUM_F64, 64, 128)
TB_SM90_KERNEL(tb_sm90_c128_128x64, DmmaConsumer, TB_SUM_C128, 128, 64)
TB_SM90_KERNEL(tb_sm90_c128_128x64_tray, DmmaConsumer, TB_SUM_C128, 128, 64, /*HasTray=*/true)
TB_SM90_KERNEL(tb_sm90_c128_64x64, DmmaConsumer, TB_SUM_C128, 64, 64)
