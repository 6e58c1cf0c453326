/* The two sides of every check. */
#ifndef LC_HOST_CASE_ROLE_H
#define LC_HOST_CASE_ROLE_H

/* Indexes whatever exists once for each side. */
typedef enum lc_role {
    LC_GOLDEN,
    LC_PORT,
    LC_ROLE_COUNT
} lc_role;

static inline const char *lc_role_name(int role) {
    return role == LC_GOLDEN ? "golden" : "port";
}

#endif
