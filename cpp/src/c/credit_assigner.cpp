#include "yeanay/credit_assigner.hpp"

#include "c/errors.hpp"

using namespace yeanay::c;

struct yeanay_credit_assigner {
  yeanay::CreditAssigner value;
  std::vector<yeanay_credit> credits{};  // the latest result
};

yeanay_status yeanay_credit_assigner_new(double min_delay, double max_delay, size_t capacity,
                                         yeanay_credit_assigner** assigner) {
  return store_result(assigner, [&] {
    return new yeanay_credit_assigner{yeanay::CreditAssigner(min_delay, max_delay, capacity)};
  });
}

void yeanay_credit_assigner_free(yeanay_credit_assigner* assigner) { delete assigner; }

yeanay_status yeanay_credit_assigner_add_action(yeanay_credit_assigner* assigner,
                                                uint64_t action_id, double time, double end_time) {
  return catch_errors([&] { REQUIRED(assigner)->value.add_action(action_id, time, end_time); });
}

yeanay_status yeanay_credit_assigner_end_action(yeanay_credit_assigner* assigner,
                                                uint64_t action_id, double time) {
  return catch_errors([&] { REQUIRED(assigner)->value.end_action(action_id, time); });
}

void yeanay_credit_assigner_clear(yeanay_credit_assigner* assigner) { assigner->value.clear(); }

yeanay_status yeanay_credit_assigner_assign(yeanay_credit_assigner* assigner, double feedback_time,
                                            yeanay_credits* credits) {
  return store_result(credits, [&] {
    auto& result = REQUIRED(assigner)->credits;
    result.clear();
    for (const auto [action_id, weight] : assigner->value.assign_credit(feedback_time)) {
      result.push_back({action_id, weight});
    }
    return yeanay_credits{result.data(), result.size()};
  });
}
