#include "config/guess.h"

#include "config/text.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_NAME = 47, SHORTEST_PART = 3 };

unsigned ts_name_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_NAME + 1), columns = strnlen(b, LONGEST_NAME + 1);
    if (rows > LONGEST_NAME || columns > LONGEST_NAME)
        return UINT_MAX;

    unsigned char cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = (unsigned char)(i + j);
                continue;
            }
            char from = ts_name_char(a[i - 1]), to = ts_name_char(b[j - 1]);
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (from != to));
            if (i > 1 && j > 1 && from == ts_name_char(b[j - 2]) && to == ts_name_char(a[i - 2]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

static bool contains(const char *whole, const char *part)
{
    if (strlen(part) < SHORTEST_PART)
        return false;
    for (; *whole; whole++)
        if (ts_name_starts_with(whole, part))
            return true;
    return false;
}

void ts_guess_consider(struct ts_guess *guess, const char *name)
{
    unsigned cost = ts_name_distance(guess->typed, name);
    if (cost == UINT_MAX)
        return;
    if (cost > MAX(strlen(name) / 3, 1)) {
        if (!contains(guess->typed, name) && !contains(name, guess->typed))
            return;
        /* A name with a part added or left off comes after every slip of the fingers. */
        cost += LONGEST_NAME;
    }
    if (!guess->best || cost < guess->cost) {
        guess->best = name;
        guess->cost = cost;
    }
}
