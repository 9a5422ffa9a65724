/* The product's version. The build reads it from here. */
#ifndef UG_BASE_VERSION_H
#define UG_BASE_VERSION_H

#define UG_VERSION "0.2.0"

#endif
