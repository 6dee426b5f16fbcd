# The result of a response window that the Expect service opened. Each window has exactly one.

std_msgs/Header header  # stamp: when the window closed
uint64 window           # the id that the Expect service returned
int8 reward             # +1 or -1; 0 if the window closed without a reward
uint64 event            # the id of the Feedback that gave the reward, or 0
