/* Arrays: wrapping the caller's memory, copies and indexing. */
#include "harness.h"

#define OPEN WPX_INDEX_OPEN

enum { ROWS = 4, COLUMNS = 5 };

static int16_t table[ROWS][COLUMNS]; /* 10 * row + column */

static wpx_view view_of_table(void)
{
    return (wpx_view){.data = table,
                      .device = CPU,
                      .dtype = WPX_INT16,
                      .ndim = 2,
                      .shape = {ROWS, COLUMNS},
                      .strides = {sizeof table[0], sizeof table[0][0]}};
}

static wpx_array *table_on(wpx_device device)
{
    wpx_view view = view_of_table();
    wpx_array *host = NULL, *copy = NULL;
    CHECK(wpx_array_wrap(&view, NULL, NULL, &host, NULL) == WPX_OK);
    CHECK(wpx_array_copy(host, device, &copy, NULL) == WPX_OK);
    wpx_array_release(host);
    return copy;
}

static wpx_index slice(int64_t start, int64_t stop, int64_t step)
{
    return (wpx_index){WPX_INDEX_SLICE, start, stop, step};
}

static wpx_index integer(int64_t position)
{
    return (wpx_index){.kind = WPX_INDEX_INTEGER, .start = position};
}

static void count_release(void *user)
{
    ++*(int *)user;
}

static void test_wrapped_memory_is_released_with_the_last_reference(void)
{
    int releases = 0;
    wpx_view view = view_of_table();
    wpx_array *array = NULL, *row = NULL;
    CHECK(wpx_array_wrap(&view, count_release, &releases, &array, NULL) == WPX_OK);
    CHECK(wpx_array_view(array)->data == table && wpx_array_route(array) == WPX_ROUTE_NONE);
    CHECK(wpx_array_index(array, (wpx_index[]){integer(2)}, 1, &row, NULL) == WPX_OK);
    CHECK(wpx_array_view(row)->data == table[2] && wpx_array_retain(row) == row);
    wpx_array_release(array);
    wpx_array_release(row);
    CHECK(releases == 0);
    wpx_array_release(row);
    wpx_array_release(NULL);
    CHECK(releases == 1);
}

static void test_wrong_views_are_refused(void)
{
    wpx_view wrong[5];
    for (size_t i = 0; i < COUNT(wrong); i++)
        wrong[i] = view_of_table();
    wrong[0].ndim = WPX_MAX_DIMS + 1;
    wrong[1].dtype = WPX_DTYPE_DEFAULT;
    wrong[2].shape[0] = -1;
    wrong[3].strides[1] = 3;
    wrong[4].data = NULL;
    int releases = 0;
    for (size_t i = 0; i < COUNT(wrong); i++) {
        wpx_array *array = NULL;
        wpx_status status = wpx_array_wrap(&wrong[i], count_release, &releases, &array, NULL);
        CHECK(status == WPX_ERROR_ARGUMENT);
    }
    CHECK(releases == 0);
}

static void test_copy_is_in_c_order(wpx_device device)
{
    wpx_array *array = table_on(device), *transposed = NULL, *copy = NULL;
    wpx_view view = *wpx_array_view(array);
    CHECK(view.device.kind == device.kind && view.data != table);
    view.shape[0] = COLUMNS;
    view.shape[1] = ROWS;
    view.strides[0] = sizeof table[0][0];
    view.strides[1] = sizeof table[0];
    CHECK(wpx_array_wrap(&view, NULL, NULL, &transposed, NULL) == WPX_OK);
    CHECK(wpx_array_copy(transposed, device, &copy, NULL) == WPX_OK);
    wpx_array_release(transposed);
    wpx_array_release(array);

    view = *wpx_array_view(copy);
    CHECK((uintptr_t)view.data % 256 == 0 && view.strides[0] == 8 && view.strides[1] == 2);
    int16_t values[COLUMNS][ROWS];
    download(copy, values, sizeof values);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            CHECK(values[column][row] == table[row][column]);
    wpx_array_release(copy);
}

static void test_device_of_pointer(wpx_device device)
{
    if (device.kind != WPX_DEVICE_CUDA)
        return;
    wpx_array *array = table_on(device);
    wpx_device found;
    CHECK(wpx_device_of_pointer(wpx_array_view(array)->data, &found, NULL) == WPX_OK);
    CHECK(found.kind == WPX_DEVICE_CUDA && found.index == device.index);
    CHECK(wpx_device_of_pointer(table, &found, NULL) == WPX_OK && found.kind == WPX_DEVICE_CPU);
    wpx_array_release(array);
}

static void test_indexing(wpx_device device)
{
    const wpx_index ellipsis = {.kind = WPX_INDEX_ELLIPSIS}, axis = {.kind = WPX_INDEX_NEW_AXIS};
    const struct {
        wpx_index index[3];
        size_t count;
        int ndim;
        int16_t values[4];
    } cases[] = {
        {{integer(-1), slice(1, OPEN, OPEN)}, 2, 1, {31, 32, 33, 34}},
        {{ellipsis, integer(3)}, 2, 1, {3, 13, 23, 33}},
        {{slice(OPEN, OPEN, -2), slice(-100, 100, 3)}, 2, 2, {30, 33, 10, 13}},
        {{axis, integer(1), slice(3, OPEN, -1)}, 3, 2, {13, 12, 11, 10}},
        {{slice(2, OPEN, INT64_MAX), slice(OPEN, -1, 1)}, 2, 2, {20, 21, 22, 23}},
    };
    wpx_array *array = table_on(device), *part = NULL;
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK(wpx_array_index(array, cases[i].index, cases[i].count, &part, NULL) == WPX_OK);
        int16_t values[4];
        download(part, values, sizeof values);
        CHECK(wpx_array_view(part)->ndim == cases[i].ndim);
        CHECK(!memcmp(values, cases[i].values, sizeof values));
        wpx_array_release(part);
    }

    CHECK(wpx_array_index(array, (wpx_index[]){slice(3, 1, 1)}, 1, &part, NULL) == WPX_OK);
    CHECK(wpx_array_view(part)->shape[0] == 0 && wpx_array_view(part)->shape[1] == COLUMNS);
    wpx_array_release(part);

    const wpx_index outside[] = {integer(ROWS), integer(-ROWS - 1), integer(INT64_MIN)};
    for (size_t i = 0; i < COUNT(outside); i++)
        CHECK(wpx_array_index(array, &outside[i], 1, &part, NULL) == WPX_ERROR_INDEX);
    const wpx_index too_many[] = {integer(0), integer(0), integer(0)};
    CHECK(wpx_array_index(array, too_many, COUNT(too_many), &part, NULL) == WPX_ERROR_INDEX);
    const wpx_index no_step = slice(0, 1, 0);
    CHECK(wpx_array_index(array, &no_step, 1, &part, NULL) == WPX_ERROR_ARGUMENT);
    wpx_array_release(array);
}

int main(void)
{
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            table[row][column] = (int16_t)(10 * row + column);
    test_wrapped_memory_is_released_with_the_last_reference();
    test_wrong_views_are_refused();
    on_each_device(test_copy_is_in_c_order);
    on_each_device(test_device_of_pointer);
    on_each_device(test_indexing);
    return 0;
}
