// The whole C++ interface. All objects but ArgumentTable and CommandBuffer are cheap handles
// that may be copied and used from any thread.
#pragma once

#include "anymetal/buffer.h"
#include "anymetal/command_queue.h"
#include "anymetal/device.h"
#include "anymetal/error.h"
#include "anymetal/library.h"
#include "anymetal/pipeline.h"
