#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "probe.hpp"
#include "yeanay/credit_assigner.hpp"
#include "yeanay/yeanay.h"

namespace yeanay::testing::credit_assigner {

TEST_CASE("credit is proportional to each action's overlap with the range of delays") {
  CreditAssigner assigner(0.5, 2.5);
  assigner.add_action(3, 9, 20);
  assigner.add_action(1, 0, 7.5);
  assigner.add_action(2, 7, 9);
  Event event;
  event.start = 10;
  const auto credits = assigner.assign_credit(event);
  REQUIRE_EQ(credits.size(), 2);
  CHECK_EQ(credits[0].action_id, 2);
  CHECK_EQ(credits[0].weight, doctest::Approx(0.75));
  CHECK_EQ(credits[1].action_id, 3);
  CHECK_EQ(credits[1].weight, doctest::Approx(0.25));
  CHECK(assigner.assign_credit(30).empty());
}

TEST_CASE("adding actions does not allocate, and drops those that ended first") {
  CreditAssigner assigner(0.2, 2, 8);
  assigner.add_action(0, 0, INFINITY);
  std::optional<std::uint64_t> dropped_id;
  const auto calls = calls_during([&] {
    for (int index = 1; index <= 1000; ++index) dropped_id = assigner.add_action(index, index);
  });
  CHECK_EQ(calls.allocations, 0);
  CHECK_EQ(dropped_id.value(), 993);
  CHECK_EQ(assigner.size(), 8);
  CHECK_EQ(assigner.assign_credit(500).at(0).action_id, 0);
}

TEST_CASE("the C interface assigns credit and reports errors") {
  yeanay_credit_assigner* assigner = nullptr;
  CHECK_EQ(yeanay_credit_assigner_new(2, 1, 16, &assigner), YEANAY_REFUSED);
  CHECK_EQ(std::string(yeanay_last_error()), "max_delay must exceed min_delay (2), got 1");
  REQUIRE_EQ(yeanay_credit_assigner_new(0.2, 2, 16, &assigner), YEANAY_OK);
  CHECK_EQ(yeanay_credit_assigner_add_action(assigner, 7, 1, INFINITY), YEANAY_OK);
  CHECK_EQ(yeanay_credit_assigner_add_action(assigner, 8, 9, 9), YEANAY_OK);
  CHECK_EQ(yeanay_credit_assigner_add_action(assigner, 9, 9, NAN), YEANAY_REFUSED);

  yeanay_credits credits;
  REQUIRE_EQ(yeanay_credit_assigner_assign(assigner, 10, &credits), YEANAY_OK);
  REQUIRE_EQ(credits.count, 2);
  CHECK_EQ(credits.first[0].action_id, 7);
  CHECK_EQ(credits.first[1].weight, doctest::Approx(0.5));

  CHECK_EQ(yeanay_credit_assigner_end_action(assigner, 8, 10), YEANAY_REFUSED);
  CHECK_EQ(yeanay_credit_assigner_end_action(assigner, 7, 2), YEANAY_OK);
  REQUIRE_EQ(yeanay_credit_assigner_assign(assigner, 10, &credits), YEANAY_OK);
  REQUIRE_EQ(credits.count, 1);
  CHECK_EQ(credits.first[0].action_id, 8);

  CHECK_EQ(yeanay_credit_assigner_assign(nullptr, 10, &credits), YEANAY_REFUSED);
  yeanay_credit_assigner_clear(assigner);
  CHECK_EQ(yeanay_credit_assigner_assign(assigner, 10, &credits), YEANAY_OK);
  CHECK_EQ(credits.count, 0);
  yeanay_credit_assigner_free(assigner);
}

}  // namespace yeanay::testing::credit_assigner
