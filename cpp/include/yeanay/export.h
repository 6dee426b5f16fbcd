/** @file
 * The macro that marks exported symbols. */
#pragma once

/** @def YEANAY_API
 * Marks a symbol that the shared library exports; all others are hidden. The library exports no
 * data, so a Windows program needs no dllimport, and can link statically or dynamically. */
#if !defined(_WIN32)
#define YEANAY_API __attribute__((visibility("default")))
#elif defined(YEANAY_BUILDING_SHARED)
#define YEANAY_API __declspec(dllexport)
#else
#define YEANAY_API
#endif
