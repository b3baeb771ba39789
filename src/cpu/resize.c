#include "cpu/resize.h"

#include <stdlib.h>

#include "base/error.h"

/* The copy of the job is one that no store can change, and with all inlined each kind of job gets
 * loops of its own. */
__attribute__((flatten)) void cpu_resize_share(const pass_job *job, const pass_rule *rule,
                                               pass_share share)
{
    const pass_job own = *job;
    if (own.simple)
        resample_simple_share(&own, rule->table, share);
    else
        resample_any_share(&own, &rule->values, share);
}

wpx_status cpu_resize(const read_request *request, const resizing *plan, const plane_place *from,
                      const plane_place *to, wpx_error *error)
{
    void *work = malloc(passes_work_bytes(plan) + 1);
    if (!work)
        return FAIL_MEMORY(error);
    weights_job weights[2];
    pass_job jobs[2];
    pass_rule rule = {request_rule(request), &request->table};
    passes_describe_weights(plan, (uintptr_t)work, weights);
    passes_describe(plan, request->options.fill, (uintptr_t)work, 0, from, to, jobs);
    for (int i = 0; i < 2; i++)
        weigh_axis(&weights[i], 0, 1);
    for (int i = 0; i < 2; i++)
        cpu_resize_share(&jobs[i], &rule,
                         (pass_share){0, pass_rows(&jobs[i]), 1, 0, pass_columns(&jobs[i])});
    free(work);
    return WPX_OK;
}
