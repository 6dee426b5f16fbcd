# The actions to which a reward refers. Each Feedback whose reward is not 0 has one.

std_msgs/Header header  # as in the Feedback
uint64 event            # the id of the Feedback
int8 reward             # +1 or -1
string[] action_ids     # by start time; empty if there was no action within the range of delays
float64[] weights       # each action's fraction of the reward; they sum to 1
