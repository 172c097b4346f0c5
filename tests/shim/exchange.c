#include "exchange.h"

#include "damage.h"
#include "memory.h"
#include "tally.h"

#include <stdlib.h>

/* The largest tag that every MPI must offer. */
enum { SHIM_TAG = 32767 };

enum trait {
    INPUT_AT_ROOT = 1, /* and nowhere else */
    OUTPUT_AT_ROOT = 2,
    INPUT_ARRAY = 4, /* it has `count` elements for each rank */
    OUTPUT_ARRAY = 8,
    PAIRWISE = 16,
};

static const unsigned traits[FUNCTION_COUNT] = {
    [IN_ALLREDUCE] = 0,
    [IN_ALLGATHER] = OUTPUT_ARRAY,
    [IN_REDUCE_SCATTER_BLOCK] = INPUT_ARRAY,
    [IN_BCAST] = INPUT_AT_ROOT,
    [IN_REDUCE] = OUTPUT_AT_ROOT,
    [IN_ALLTOALL] = INPUT_ARRAY | OUTPUT_ARRAY,
    [IN_SENDRECV] = PAIRWISE,
    [IN_SENDRECV_REPLACE] = PAIRWISE,
    [IN_GATHER] = OUTPUT_AT_ROOT | OUTPUT_ARRAY,
    [IN_SCATTER] = INPUT_AT_ROOT | INPUT_ARRAY,
};

/* Where the data of one call is on this rank. What the rank lacks is NULL, and has no bytes. */
struct view {
    unsigned traits;
    int rank, size;
    bool in_place;
    unsigned char *input, *output;
    struct shape input_shape, output_shape;
    size_t whole_bytes; /* of the larger buffer, on whichever rank has it */
};

static struct shape shape_in(const struct view *view, struct buffer buffer, enum trait array)
{
    struct shape shape = shape_of(buffer.count, buffer.type);
    shape.bytes *= view->traits & array ? (size_t)view->size : 1;
    return shape;
}

/* MPI ignores the count and type of a buffer that is unused or in place, so they may be junk. */
static void borrow_shape(struct buffer *ignored, struct buffer other)
{
    *ignored = (struct buffer){ignored->data, other.count, other.type};
}

static void locate_in_place(const struct exchange *exchange, struct view *view)
{
    size_t own_share =
        (size_t)view->rank * shape_of(exchange->send.count, exchange->send.type).bytes;
    bool gathers = (view->traits & (INPUT_ARRAY | OUTPUT_ARRAY)) == OUTPUT_ARRAY;
    if (exchange->receive.data == MPI_IN_PLACE)
        view->output = view->input + own_share;
    else
        view->input = view->output + (gathers ? own_share : 0);
}

static struct view locate(struct exchange *exchange)
{
    struct view view = {.traits = traits[exchange->function]};
    shim_require(PMPI_Comm_rank(exchange->comm, &view.rank), "MPI_Comm_rank");
    shim_require(PMPI_Comm_size(exchange->comm, &view.size), "MPI_Comm_size");
    bool has_input = view.rank == exchange->root || !(view.traits & INPUT_AT_ROOT);
    bool has_output = view.rank == exchange->root || !(view.traits & OUTPUT_AT_ROOT);
    bool input_in_place = has_input && exchange->send.data == MPI_IN_PLACE;
    bool output_in_place = has_output && exchange->receive.data == MPI_IN_PLACE;
    view.in_place = input_in_place || output_in_place;
    if (view.in_place &&
        (!has_input || !has_output || output_in_place != (exchange->function == IN_SCATTER)))
        shim_die("%s: MPI_IN_PLACE is not allowed there", function_names[exchange->function]);
    if (!has_input || input_in_place)
        borrow_shape(&exchange->send, exchange->receive);
    if (!has_output || output_in_place)
        borrow_shape(&exchange->receive, exchange->send);

    struct shape input = shape_in(&view, exchange->send, INPUT_ARRAY);
    struct shape output = shape_in(&view, exchange->receive, OUTPUT_ARRAY);
    view.whole_bytes = input.bytes > output.bytes ? input.bytes : output.bytes;
    if (has_input) {
        view.input = exchange->send.data;
        view.input_shape = input;
    }
    if (has_output) {
        view.output = exchange->receive.data;
        view.output_shape = output;
    }
    if (view.in_place)
        locate_in_place(exchange, &view);
    return view;
}

static struct call describe(const struct exchange *exchange, const struct view *view)
{
    struct call call = call_without_data(exchange->function);
    call.bytes = view->whole_bytes;
    call.type = exchange->send.type;
    call.op = exchange->op ? *exchange->op : MPI_OP_NULL;
    if (view->traits & PAIRWISE) {
        call.destination = world_rank_of(exchange->destination, exchange->comm);
        call.source = world_rank_of(exchange->source, exchange->comm);
    }
    return call;
}

/* Every rank takes part whenever the rule is armed, since only the struck one knows it is due. */
static void *neighbours_input(const struct exchange *exchange, const struct view *view,
                              struct faults faults)
{
    if (!(faults.armed & BIT(FAULT_DUPLICATE)))
        return NULL;
    int size = view->size;
    int count = exchange->send.count * (view->traits & INPUT_ARRAY ? size : 1);
    MPI_Datatype type = exchange->send.type;
    void *received = shim_allocate(view->input_shape.bytes);
    shim_require(PMPI_Sendrecv(view->input, count, type, (view->rank + size - 1) % size, SHIM_TAG,
                               received, count, type, (view->rank + 1) % size, SHIM_TAG,
                               exchange->comm, MPI_STATUS_IGNORE),
                 "MPI_Sendrecv");
    if (size > 1 && count > 0 && (faults.due & BIT(FAULT_DUPLICATE))) {
        tally_fault();
        return received;
    }
    free(received);
    return NULL;
}

static void *substitute_for_input(const struct exchange *exchange, const struct view *view,
                                  struct faults faults)
{
    void *substitute = view->traits & (INPUT_AT_ROOT | PAIRWISE)
                           ? repeated_contribution(view->input, view->input_shape, faults)
                           : neighbours_input(exchange, view, faults);
    return substitute ? substitute : damaged_contribution(view->input, view->input_shape, faults);
}

/* With a substitute, a call in place becomes one out of place. */
static int call_with(struct exchange exchange, const struct view *view, void *substitute)
{
    if (substitute || exchange.send.data != MPI_IN_PLACE)
        exchange.send.data = substitute ? substitute : view->input;
    if (substitute || exchange.receive.data != MPI_IN_PLACE)
        exchange.receive.data = view->output;
    return exchange.call(&exchange);
}

int run_exchange(struct exchange exchange)
{
    if (!is_under_test(exchange.comm))
        return exchange.call(&exchange);
    struct view view = locate(&exchange);
    struct call call = describe(&exchange, &view);
    int status = reach_buffer(&view.input, view.input_shape.bytes, call.op);
    if (status == MPI_SUCCESS)
        status = reach_buffer(&view.output, view.output_shape.bytes, call.op);
    if (status != MPI_SUCCESS)
        return status;
    tally_input(view.input, view.input_shape.bytes);
    struct faults faults;
    if (!begin_call(call, &faults))
        return MPI_ERR_OTHER;

    void *substitute = substitute_for_input(&exchange, &view, faults);
    struct output output = watch_output(view.output, view.output_shape, faults);
    status = call_with(exchange, &view, substitute);
    damage_output(&output);
    release_output(&output);
    free(substitute);

    bool input_should_survive = !view.in_place || exchange.function == IN_BCAST;
    if ((faults.due & BIT(FAULT_CLOBBER)) && input_should_survive && view.input_shape.bytes > 0) {
        flip_low_bit(view.input, view.input_shape);
        tally_fault();
    }
    return status;
}
