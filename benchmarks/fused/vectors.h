// Arithmetic on vectors of 16 floats, in GCC's extensions.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { D = 16 };
typedef float Floats __attribute__((vector_size(4 * D), aligned(4)));
typedef int32_t Ints __attribute__((vector_size(4 * D)));
static const Ints LANES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const Floats ZERO = {0};

#define AT(x) (*(Floats *)(x))
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)
#define EACH(i) UNROLLED(i, D)
#define ROWS(i, count) for (int64_t i = 0; i < (count); i++)
#define ACROSS(c, width) for (int c = 0; c < (width); c += D)
#define INLINE static inline __attribute__((always_inline))

INLINE Floats where(Ints mask, Floats a, Floats b) {
    return (Floats)((mask & (Ints)a) | (~mask & (Ints)b));
}

// For x <= 0: a power of two, times a series in what is left.
INLINE Floats exponential(Floats x) {
    Ints twos = __builtin_convertvector(x * 1.44269504f - 0.5f, Ints);
    Floats n = __builtin_convertvector(twos, Floats), r = x - n * 0.693359375f + n * 2.12194440e-4f;
    Floats sum = ZERO + 1;
    UNROLLED(i, 7) sum = 1 + sum * (r * (1.f / (7 - i)));
    return where(x > -87, sum * (Floats)((twos + 127) << 23), ZERO);
}

INLINE void transpose(Floats m[D]) {
    Ints zip = LANES / 2 + LANES % 2 * D;
    UNROLLED(stage, 4) {
        Floats next[D];
        EACH(i) next[i] = __builtin_shuffle(m[i / 2], m[i / 2 + D / 2], zip + i % 2 * D / 2);
        EACH(i) m[i] = next[i];
    }
}

INLINE float total(Floats x) {
    UNROLLED(stage, 4) x += __builtin_shuffle(x, LANES ^ (8 >> stage));
    return x[0];
}

INLINE float greatest(Floats x) {
    UNROLLED(stage, 4) {
        Floats other = __builtin_shuffle(x, LANES ^ (8 >> stage));
        x = where(other > x, other, x);
    }
    return x[0];
}

// A tile of the product fills 24 of AVX-512's 32 registers, and a panel of b stays in the first
// cache.
enum { TALL = 6, WIDE = 4, DEEP = 128 };

// c[m, n] = a[m, k] b[k, n], plus c if `keep`. `down` and `along` are a's strides, and 64 divides
// n. It may read, and ignore, five rows beyond a's end.
INLINE void product(int m, int n, int k, const float *a, int down, int along, const float *b,
                    int keep, float *c) {
    float panel[DEEP * WIDE * D] __attribute__((aligned(64)));
    for (int first = 0; first < k; first += DEEP)
        for (int j = 0; j < n; j += WIDE * D) {
            int depth = k - first < DEEP ? k - first : DEEP;
            ROWS(p, depth)
                UNROLLED(v, WIDE)
                    AT(panel + (p * WIDE + v) * D) = AT(b + (first + p) * n + j + v * D);
            for (int i = 0; i < m; i += TALL) {
                Floats sum[TALL][WIDE];
                UNROLLED(r, TALL)
                    UNROLLED(v, WIDE) {
                        sum[r][v] = ZERO;
                        __builtin_prefetch(c + (i + r) * n + j + v * D, 1);
                    }
                const float *x = a + i * down + first * along;
                _Pragma("GCC unroll 2") ROWS(p, depth) {
                    __builtin_prefetch(along == 1 ? x + TALL * down + p * TALL : x + p * along + D);
                    UNROLLED(r, TALL)
                        UNROLLED(v, WIDE)
                            sum[r][v] += x[r * down + p * along] * AT(panel + (p * WIDE + v) * D);
                }
                UNROLLED(r, TALL)
                    if (i + r < m)
                        UNROLLED(v, WIDE) {
                            float *to = c + (i + r) * n + j + v * D;
                            AT(to) = keep || first ? AT(to) + sum[r][v] : sum[r][v];
                        }
            }
        }
}

static void times(int m, int n, int k, const float *a, const float *b, int keep, float *c) {
    product(m, n, k, a, k, 1, b, keep, c);
}

// c[m, n] += the transpose of a[k, m], times b[k, n].
static void add_transposed_times(int m, int n, int k, const float *a, const float *b, float *c) {
    product(m, n, k, a, 1, m, b, 1, c);
}
