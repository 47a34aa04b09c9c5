#include "manager/scheduler/quota/charge_list.h"

void charge_list_add(charge_list *charges, struct quota *quota, tally amount)
{
    ARRAY_EACH (charge, *charges) {
        if (charge->quota != quota)
            continue;
        charge->amount += amount;
        if (charge->amount == 0)
            *charge = charges->items[--charges->count];
        return;
    }
    if (amount > 0)
        ARRAY_ADD(*charges, (struct quota_charge){quota, amount});
}

void charge_list_raise(charge_list *charges, const charge_list *other)
{
    ARRAY_EACH (wanted, *other) {
        tally rise = wanted->amount;
        ARRAY_EACH (charge, *charges)
            rise -= charge->quota == wanted->quota ? charge->amount : 0;
        if (rise > 0)
            charge_list_add(charges, wanted->quota, rise);
    }
}

void charge_list_use(const charge_list *charges, int sign)
{
    ARRAY_EACH (charge, *charges)
        quota_use(charge->quota, sign * charge->amount);
}

void charge_list_guard(const charge_list *charges, int sign)
{
    ARRAY_EACH (charge, *charges)
        quota_guard(charge->quota, sign * charge->amount);
}

bool charge_list_fits(const charge_list *charges)
{
    ARRAY_EACH (charge, *charges)
        if (charge->amount > quota_available(charge->quota))
            return false;
    return true;
}

bool charge_list_is_possible(const charge_list *charges)
{
    ARRAY_EACH (charge, *charges)
        if (charge->amount > quota_potential(charge->quota))
            return false;
    return true;
}

bool charge_list_borrows(const charge_list *charges)
{
    ARRAY_EACH (charge, *charges) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        if (figures->usage + charge->amount > figures->nominal)
            return true;
    }
    return false;
}

bool charge_list_is_borrowed_by(const charge_list *charges, const struct account *ancestor)
{
    bool is_borrowed = false;
    charge_list_use(charges, 1);
    ARRAY_EACH (charge, *charges)
        is_borrowed = is_borrowed || quota_is_borrowed_by(charge->quota, ancestor);
    charge_list_use(charges, -1);
    return is_borrowed;
}

int charge_list_height(const charge_list *charges)
{
    tally height = 0;
    ARRAY_EACH (charge, *charges)
        height = tally_max(height, account_height(quota_lender(charge->quota, charge->amount)));
    return (int)height;
}
