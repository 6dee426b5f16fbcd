# A request to halt, from any speaker. It is published without waiting for the utterance to end.
# This is not a safety-rated emergency stop.

std_msgs/Header header       # stamp: start of the words; frame_id: the microphone's frame
builtin_interfaces/Time end  # end of the words
float32 probability          # above the parameter "stop_threshold"
