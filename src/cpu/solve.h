// A whole problem on the CPU.
#pragma once

#include "cpu/routines.h"

// The predicted time, with the threads that it would get.
double tb_cpu_seconds(const tb_isa *isa, const tb_problem *problem);

tileblas_status tb_cpu_solve(const tb_isa *isa, const tb_problem *problem);
