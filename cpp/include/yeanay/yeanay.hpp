/// @file
/// Includes the whole C++ interface.
#pragma once

#include "yeanay/credit_assigner.hpp"
#include "yeanay/error.hpp"
#include "yeanay/event.hpp"
#include "yeanay/event_queue.hpp"
#include "yeanay/model.hpp"
#include "yeanay/reservoir.hpp"
#include "yeanay/stream.hpp"
#include "yeanay/transcriber.hpp"
