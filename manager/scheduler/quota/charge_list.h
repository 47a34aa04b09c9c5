/* Amounts of several quotas, which are used and given back together. */
#pragma once

#include "manager/scheduler/quota/quota.h"
#include "manager/scheduler/support/array.h"

struct quota_charge {
    struct quota *quota;
    tally amount;
};

/* At most one charge for each quota, and none of zero. */
typedef ARRAY(struct quota_charge) charge_list;

/* A negative amount takes back what was added. */
void charge_list_add(charge_list *charges, struct quota *quota, tally amount);
/* Raises each charge to that of `other`, if that is more. */
void charge_list_raise(charge_list *charges, const charge_list *other);
/* A negative sign gives back. */
void charge_list_use(const charge_list *charges, int sign);
/* The same for quota_guard(). */
void charge_list_guard(const charge_list *charges, int sign);
bool charge_list_fits(const charge_list *charges);
/* Whether they would fit if nothing else ran. */
bool charge_list_is_possible(const charge_list *charges);
/* Whether using them would take their queue past its nominal quota. */
bool charge_list_borrows(const charge_list *charges);
/* Whether `ancestor`, which is their queue or above it, would be borrowing any of them if they were
 * used. */
bool charge_list_is_borrowed_by(const charge_list *charges, const struct account *ancestor);
/* How far they would reach: the height of the highest of their lenders; see quota_lender(). */
int charge_list_height(const charge_list *charges);
