#include "yeanay/yeanay.h"

const char* yeanay_version() { return YEANAY_VERSION; }
