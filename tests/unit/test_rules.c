/* Which rule an allocation gets. */
#include "tests/unit/settings_fixture.h"

static struct ts_placement place(struct settings *s, uint64_t bytes, int device, const char *vendor)
{
    return ts_rules_place(&s->config.rules, &(struct ts_request){bytes, device, vendor});
}

static const char *winner(struct settings *s, uint64_t bytes, int device, const char *vendor)
{
    const struct ts_rule *rule = place(s, bytes, device, vendor).rule;
    return rule ? rule->name : "none";
}

static void bounds_are_inclusive_and_the_first_match_wins(void **state)
{
    struct settings *s = *state;
    load_text(s, "[rule band]\nmin_size = 8M\nmax_size = 16M\n[rule above]\nmin_size = 12M");
    assert_string_equal(winner(s, TS_MIB(8) - 1, 0, "cuda"), "none");
    assert_string_equal(winner(s, TS_MIB(8), 0, "cuda"), "band");
    assert_string_equal(winner(s, TS_MIB(16), 0, "cuda"), "band");
    assert_string_equal(winner(s, TS_MIB(16) + 1, 0, "cuda"), "above");
    assert_string_equal(winner(s, UINT64_MAX, 0, "cuda"), "above");
}

static void every_condition_must_hold(void **state)
{
    struct settings *s = *state;
    load_text(s,
              "[rule stack]\ncaller = *\n[rule both]\ndevice = 0, 63\nvendor = hip\n[rule rest]");
    assert_string_equal(winner(s, TS_GIB(1), 0, "hip"), "both");
    assert_string_equal(winner(s, TS_GIB(1), 63, "hip"), "both");
    assert_string_equal(winner(s, TS_GIB(1), 0, "cuda"), "rest");
    assert_string_equal(winner(s, TS_GIB(1), 0, NULL), "rest");
    assert_string_equal(winner(s, TS_GIB(1), 1, "hip"), "rest");
    assert_string_equal(winner(s, TS_GIB(1), 64, "hip"), "rest");
    assert_string_equal(winner(s, TS_GIB(1), -1, "hip"), "rest");
}

static void small_allocations_need_a_size_condition(void **state)
{
    struct settings *s = *state;
    load_text(s, "[rule all]\nplace = host\n[rule tiny]\nmax_size = 4K\nplace = host");
    assert_string_equal(winner(s, TS_KIB(4), 0, "cuda"), "tiny");
    assert_string_equal(winner(s, TS_MIB(2) + 1, 0, "cuda"), "all");
    struct ts_placement small = place(s, TS_MIB(2), 0, "cuda");
    assert_null(small.rule);
    assert_int_equal(small.place.count, 1);
    assert_int_equal(small.place.tier[0], TS_TIER_HBM);
}

static void spill_comes_from_the_rule_or_the_option(void **state)
{
    struct settings *s = *state;
    load_text(
        s,
        "[tiershim]\nspill = cxl\n[rule own]\ndevice = 0\nspill = host\n[rule plain]\ndevice = 1");
    for (int device = 0; device < 3; device++) {
        struct ts_placement placement = place(s, TS_GIB(1), device, "cuda");
        assert_int_equal(placement.place.count, 0);
        assert_int_equal(placement.spill.count, 1);
        assert_int_equal(placement.spill.tier[0], device ? TS_TIER_CXL : TS_TIER_HOST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTINGS_TEST(bounds_are_inclusive_and_the_first_match_wins),
        SETTINGS_TEST(every_condition_must_hold),
        SETTINGS_TEST(small_allocations_need_a_size_condition),
        SETTINGS_TEST(spill_comes_from_the_rule_or_the_option),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
