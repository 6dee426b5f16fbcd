# One detected utterance and its classification.

std_msgs/Header header       # stamp: start of the utterance; frame_id: the microphone's frame
builtin_interfaces/Time end  # end of the utterance
uint64 id                    # counts from 1; pass it as "event" to the Teach service

int8 reward                  # +1, -1 or 0
bool answer                  # true for the first reward in a response window (see Expect)
bool is_stop                 # true if the utterance asks to halt; the Stop message comes sooner

string label                 # equal to "leaning", or "unsure" if that label was rejected
string leaning               # the most probable label, before rejection
float32 confidence           # the probability of "leaning"
float32 score                # from -1 (negative) to +1 (positive); NaN without those two labels
float32 tone                 # the score from prosody alone, without the words
string phrase                # the detected feedback phrase, or empty
string transcript            # the words; empty without a transcriber, or if it was overloaded
string speaker               # the name of the identified enrolled speaker, or empty

string[] labels
float32[] probabilities      # one for each entry of "labels"
