# Something that the robot does, to which later feedback may refer. Actions may overlap.

std_msgs/Header header  # stamp: the action's start, or its end if "is_end"; 0 for the arrival time
string id               # returned in Credit; it need not be unique
float64 seconds         # its duration: 0 if it is instantaneous, infinity if "is_end" will follow
bool is_end             # true to end the actions with this id whose duration was infinity
