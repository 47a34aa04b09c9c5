#include "manager/scheduler/fit/plan.h"

#include <stdlib.h>

void plan_release(struct plan *plan)
{
    packing_release(&plan->packing);
    free(plan->victims.items);
    ARRAY_EACH (cut, plan->cuts)
        free(cut->pods);
    free(plan->cuts.items);
    *plan = (struct plan){0};
}

void plan_move(struct plan *to, struct plan *from)
{
    plan_release(to);
    *to = *from;
    *from = (struct plan){0};
}

void plan_note_borrowing(struct plan *plan, const charge_list *charges)
{
    plan->borrows = charge_list_borrows(charges);
    plan->height = plan->borrows ? charge_list_height(charges) : 0;
}
