# One source, compiled once for each instruction set; kernels.cpp chooses among them at run time.
# It is always optimised: a helper left out of line could be shared between instruction sets.
if(MSVC)
  set(kernel_options /O2)
  # The run-time checks of a debug build cannot be had with /O2.
  string(REPLACE /RTC1 "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
  set(CMAKE_MSVC_RUNTIME_CHECKS "")
  set(avx2_options /arch:AVX2)
  set(avx512_options /arch:AVX512)
  set(architectures ${CMAKE_CXX_COMPILER_ARCHITECTURE_ID})
else()
  # GCC reports its own AVX-512 intrinsics as uninitialised.
  set(kernel_options -O3 -ffp-contract=fast
      $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  set(avx2_options -mavx2 -mfma)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # On Windows, GCC spills wide registers to a stack that it has not aligned (its bug 54412).
    list(APPEND avx2_options -Wa,-muse-unaligned-vector-move)
  endif()
  set(avx512_options ${avx2_options} -mavx512f -mavx512dq -mavx512vl -mavx512bw -mavx512vnni)
  set(architectures ${CMAKE_SYSTEM_PROCESSOR})
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    # A universal build compiles each file for all of these with one command.
    set(architectures ${CMAKE_OSX_ARCHITECTURES})
    list(TRANSFORM avx2_options PREPEND "SHELL:-Xarch_x86_64 ")
    list(TRANSFORM avx512_options PREPEND "SHELL:-Xarch_x86_64 ")
  endif()
endif()

function(yeanay_add_kernels name)
  set(target yeanay_kernels_${name})
  add_library(${target} OBJECT cpp/src/kernels/target.cpp)
  yeanay_private_settings(${target} Eigen_yeanay_${name})
  target_compile_definitions(${target} PRIVATE YEANAY_TARGET=${name} EIGEN_NO_DEBUG)
  target_compile_options(${target} PRIVATE ${kernel_options} ${ARGN} ${YEANAY_KERNEL_FLAGS})
  set(yeanay_kernel_objects ${yeanay_kernel_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

yeanay_add_kernels(baseline)
if(architectures MATCHES "x86_64|AMD64|amd64|x64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  yeanay_add_kernels(avx2 ${avx2_options})
  yeanay_add_kernels(avx512 ${avx512_options})
  set(yeanay_kernel_definitions YEANAY_X86_KERNELS)
elseif(architectures MATCHES "aarch64" AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Apple's baseline has the dot product already.
  yeanay_add_kernels(dotprod -march=armv8.2-a+dotprod)
  set(yeanay_kernel_definitions YEANAY_ARM_KERNELS)
endif()
