#include "capture.h"

cudaStream_t tb_begin_capture(void) {
    cudaStream_t stream;
    TB_ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    TB_ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

cudaGraphExec_t tb_end_capture(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    TB_ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
    TB_ASSERT_CUDA(cudaStreamDestroy(stream));
    TB_ASSERT_CUDA(cudaGraphInstantiate(&executable, graph, 0));
    TB_ASSERT_CUDA(cudaGraphDestroy(graph));
    return executable;
}

cudaGraphExec_t tb_capture(const tb_kernel *kernel, const tb_trial *trial) {
    struct tileblas_context context = tb_context_for(kernel, &trial->spec, tb_begin_capture());
    bool ran = tb_expect_submit(&context, &trial->spec, &trial->call);
    cudaGraphExec_t graph = tb_end_capture(context.stream);
    if (ran)
        return graph;
    TB_ASSERT_CUDA(cudaGraphExecDestroy(graph));
    return NULL;
}
