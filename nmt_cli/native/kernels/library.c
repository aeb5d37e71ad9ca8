// The library, which is compiled once for each instruction set. Its entry points start with nmt_.
#include "decoding/run.h"
#include "training/attention.h"
#include "training/norm.h"
#include "training/product.h"
#include "training/softmax.h"
