#pragma once

#define ANYMETAL_API __attribute__((visibility("default")))
