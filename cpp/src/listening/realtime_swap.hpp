#pragma once

#include <atomic>
#include <memory>

namespace yeanay::listening {

/// Passes values from a control thread to a real-time thread, which never blocks, allocates or
/// frees. Replaced values go on a lock-free list, which the next publish() frees.
template <class T>
class RealtimeSwap {
 public:
  explicit RealtimeSwap(T initial) : current_(new Node{std::move(initial), nullptr}) {}
  RealtimeSwap(const RealtimeSwap&) = delete;
  RealtimeSwap& operator=(const RealtimeSwap&) = delete;
  ~RealtimeSwap() {
    delete_list(current_);
    delete_list(pending_.load());
    delete_list(retired_.load());
  }

  /// For the control thread. Discards an earlier value that was never acquired.
  void publish(T value) {
    delete_list(pending_.exchange(new Node{std::move(value), nullptr}));
    delete_list(retired_.exchange(nullptr));
  }

  /// For the real-time thread. Makes the most recently published value current.
  void acquire_latest() {
    Node* const pending = pending_.exchange(nullptr);
    if (!pending) return;
    current_->next = retired_.load();
    while (!retired_.compare_exchange_weak(current_->next, current_)) {
    }
    current_ = pending;
  }
  T& current() { return current_->value; }

 private:
  struct Node {
    T value;
    Node* next;
  };

  static void delete_list(Node* node) {
    while (node) {
      const std::unique_ptr<Node> owned(node);
      node = node->next;
    }
  }

  Node* current_;
  std::atomic<Node*> pending_{nullptr}, retired_{nullptr};
};

}  // namespace yeanay::listening
