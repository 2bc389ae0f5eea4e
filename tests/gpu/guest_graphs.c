// What programs do with a graph that holds our calls.
#include "guest.h"

#include "dispatch/handle.h"

static cudaStream_t begin_capture(void) {
    cudaStream_t stream = tb_new_stream();
    TB_EXPECT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

static cudaGraph_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph;
    TB_EXPECT_CUDA(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void launch_and_destroy(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    TB_EXPECT_CUDA(cudaGraphInstantiate(&executable, graph, 0));
    TB_EXPECT_CUDA(cudaGraphDestroy(graph));
    TB_EXPECT_CUDA(cudaGraphLaunch(executable, NULL));
    TB_EXPECT_CUDA(cudaGraphExecDestroy(executable));
}

static void run_in_a_conditional(const tb_ones *ones) {
    cudaStream_t stream = tb_new_stream();
    cudaGraph_t graph;
    struct cudaGraphNodeParams node = {.type = cudaGraphNodeTypeConditional,
                                       .conditional = {.type = cudaGraphCondTypeIf, .size = 1}};
    TB_EXPECT_CUDA(cudaGraphCreate(&graph, 0));
    TB_EXPECT_CUDA(
        cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    TB_EXPECT_CUDA(cudaGraphAddNode(&(cudaGraphNode_t){NULL}, graph, NULL, NULL, 0, &node));
    TB_EXPECT_CUDA(cudaStreamBeginCaptureToGraph(stream, node.conditional.phGraph_out[0], NULL, NULL, 0,
                                                 cudaStreamCaptureModeGlobal));
    TB_EXPECT_OK(tb_multiply_ones(ones, stream));
    end_capture(stream);
    launch_and_destroy(graph);
    tb_expect_ones(ones);
}

START_TEST(a_graph_with_much_workspace_composes) {
    tb_ones ones = tb_make_ones_on_planes(2048);
    cudaStream_t stream = begin_capture();
    TB_EXPECT_OK(tb_multiply_ones(&ones, stream));
    cudaGraph_t graph = end_capture(stream), clone, parent;
    cudaGraphExec_t instance;
    TB_EXPECT_CUDA(cudaGraphClone(&clone, graph));
    TB_EXPECT_CUDA(cudaGraphCreate(&parent, 0));
    TB_EXPECT_CUDA(cudaGraphAddChildGraphNode(&(cudaGraphNode_t){NULL}, parent, NULL, 0, graph));
    TB_EXPECT_CUDA(cudaGraphInstantiate(&instance, graph, 0));
    cudaGraph_t each[] = {graph, clone, parent};
    for (size_t i = 0; i < TB_COUNT_OF(each); i++) {
        launch_and_destroy(each[i]);
        tb_expect_ones(&ones);
        TB_EXPECT_OK(tb_multiply_ones(&ones, NULL)); // which frees the blocks of graphs that are gone
        tb_expect_ones(&ones);
    }
    TB_EXPECT_CUDA(cudaGraphLaunch(instance, NULL));
    tb_expect_ones(&ones);
    run_in_a_conditional(&ones);
}
END_TEST

START_TEST(operands_and_group_sizes_may_be_the_graphs_own_allocations) {
    static const int32_t all_rows = 512;
    tb_ones ones = tb_make_ones(TILEBLAS_BF16, all_rows, 512, 512, 0), inner = ones;
    void *sizes, *saved_sizes;
    TB_EXPECT_CUDA(cudaMalloc(&saved_sizes, sizeof all_rows));
    TB_EXPECT_CUDA(cudaMemcpy(saved_sizes, &all_rows, sizeof all_rows, cudaMemcpyDefault));
    struct tileblas_context context = TB_NEW_CONTEXT;
    cudaStream_t stream = context.stream = begin_capture();
    TB_EXPECT_CUDA(cudaMallocAsync(&sizes, sizeof all_rows, stream));
    TB_EXPECT_CUDA(cudaMallocAsync(&inner.c.data, tb_bytes_of(ones.c), stream));
    TB_EXPECT_CUDA(cudaMemcpyAsync(sizes, saved_sizes, sizeof all_rows, cudaMemcpyDeviceToDevice, stream));
    TB_EXPECT_OK(tileblas_ragged_dot(&context, tileblas_real(1), inner.a, inner.b, sizes, tileblas_real(0),
                                     inner.c, NULL));
    TB_EXPECT_CUDA(
        cudaMemcpyAsync(ones.c.data, inner.c.data, tb_bytes_of(ones.c), cudaMemcpyDeviceToDevice, stream));
    cudaGraph_t graph = end_capture(stream);
    ck_assert_int_eq(tb_multiply_ones(&inner, NULL), TILEBLAS_INVALID_ARGUMENT);
    launch_and_destroy(graph);
    tb_expect_ones(&ones);

    // The graph has run and has not freed it, so it is ordinary memory now.
    TB_EXPECT_OK(tb_multiply_ones(&inner, NULL));
    tb_expect_ones(&inner);
}
END_TEST

// Each call needs about 100 MiB.
START_TEST(the_calls_of_a_graph_share_large_workspace) {
    enum { BRANCHES = 16 };
    tb_ones ones[] = {tb_make_ones_on_planes(2048), tb_make_ones_on_planes(2000)};
    cudaEvent_t start, end;
    size_t free_before, free_after, all;
    TB_EXPECT_CUDA(cudaEventCreate(&start));
    TB_EXPECT_CUDA(cudaEventCreate(&end));
    TB_EXPECT_OK(tileblas_prepare(NULL));
    TB_EXPECT_CUDA(cudaMemGetInfo(&free_before, &all));
    cudaStream_t trunk = begin_capture();
    TB_EXPECT_CUDA(cudaEventRecord(start, trunk));
    for (int i = 0; i < BRANCHES; i++) {
        cudaStream_t branch = tb_new_stream();
        TB_EXPECT_CUDA(cudaStreamWaitEvent(branch, start, 0));
        TB_EXPECT_OK(tb_multiply_ones(&ones[i % 2], branch));
        TB_EXPECT_CUDA(cudaEventRecord(end, branch));
        TB_EXPECT_CUDA(cudaStreamWaitEvent(trunk, end, 0));
    }
    cudaGraph_t graph = end_capture(trunk);
    TB_EXPECT_CUDA(cudaMemGetInfo(&free_after, &all));
    launch_and_destroy(graph);
    tb_expect_ones(&ones[0]);
    tb_expect_ones(&ones[1]);
    ck_assert_uint_le(free_before, free_after + (400 << 20));
}
END_TEST

void tb_add_composition_tests(Suite *suite) {
    TCase *tests = tb_add_case(suite, "graphs");
    tcase_set_timeout(tests, 20);
    tcase_add_test(tests, a_graph_with_much_workspace_composes);
    tcase_add_test(tests, operands_and_group_sizes_may_be_the_graphs_own_allocations);
    tcase_add_test(tb_add_case(suite, "graph memory"), the_calls_of_a_graph_share_large_workspace);
}
