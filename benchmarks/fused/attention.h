// Attention over sentences laid end to end, [N, width], for heads of 16 numbers.
// A vector holds one number of each of 16 queries, so the softmax never sums across its lanes.
#include "vectors.h"

static const float SCALE = 0.25f;  // one over the root of D

// Up to 16 queries of one head, and the keys that the last of them sees.
typedef struct {
    int64_t query, key;
    int queries, keys, width, place;
} Tile;

// For each key, its row of `y` times the queries' rows of `x`.
INLINE void products(Tile t, const float *x, const float *y, Floats *out) {
    Floats m[D];
    EACH(i) m[i] = i < t.queries ? AT(x + t.query + i * t.width) : ZERO;
    transpose(m);
    for (int j = 0; j < t.keys; j++) {
        Floats sums[2] = {ZERO, ZERO};
        EACH(d) sums[d % 2] += m[d] * y[t.key + j * t.width + d];
        out[j] = sums[0] + sums[1];
    }
}

// For each query, the keys' rows of `y`, weighted.
INLINE void mix(Tile t, const Floats *weights, const float *y, float *out) {
    Floats m[D];
    EACH(i) m[i] = ZERO;
    for (int j = 0; j < t.keys; j++) {
        Floats row = AT(y + t.key + j * t.width);
        EACH(i) m[i] += row * ((const float *)(weights + j))[i];
    }
    EACH(i)
        if (i < t.queries) AT(out + t.query + i * t.width) = m[i];
}

// Adds to each key the queries' rows of `x`, weighted.
INLINE void spread(Tile t, const Floats *weights, const float *x, float *out) {
    Floats m[D];
    EACH(i) m[i] = i < t.queries ? AT(x + t.query + i * t.width) : ZERO;
    for (int j = 0; j < t.keys; j++) {
        Floats sums[2] = {AT(out + t.key + j * t.width), ZERO};
        EACH(i) sums[i % 2] += m[i] * ((const float *)(weights + j))[i];
        AT(out + t.key + j * t.width) = sums[0] + sums[1];
    }
}

INLINE void softmax(Tile t, Floats *p) {
    Floats top = p[0], sum = ZERO;
    for (int j = 0; j < t.keys; j++) {
        p[j] = where(LANES + t.place >= j, p[j], ZERO - 1e9f);
        top = where(p[j] > top, p[j], top);
    }
    for (int j = 0; j < t.keys; j++) sum += p[j] = exponential((p[j] - top) * SCALE);
    Floats share = 1 / sum;
    for (int j = 0; j < t.keys; j++) p[j] *= share;
}

// Fills `out`; or, given `at_q`, reads `out` as the output's gradient and fills those of q, k and
// v. Sentence s has the rows from starts[s] to starts[s + 1].
static void attend(int sentences, int width, int causal, const int64_t *q_starts,
                   const int64_t *k_starts, const float *q, const float *k, const float *v,
                   float *out, float *at_q, float *at_k, float *at_v) {
    for (int s = 0; s < sentences; s++) {
        int queries = q_starts[s + 1] - q_starts[s], keys = k_starts[s + 1] - k_starts[s];
        Floats p[keys], slope[keys];
        if (at_q) {
            memset(at_k + k_starts[s] * width, 0, sizeof(float) * keys * width);
            memset(at_v + k_starts[s] * width, 0, sizeof(float) * keys * width);
        }
        for (int first = 0; first < queries; first += D)
            for (int head = 0; head < width; head += D) {
                int count = queries - first < D ? queries - first : D;
                Tile t = {(q_starts[s] + first) * width + head,
                          k_starts[s] * width + head,
                          count,
                          causal ? first + count : keys,
                          width,
                          causal ? first : keys};
                products(t, q, k, p);
                softmax(t, p);
                if (!at_q) {
                    mix(t, p, v, out);
                    continue;
                }
                products(t, out, v, slope);
                Floats mean = ZERO;
                for (int j = 0; j < t.keys; j++) mean += p[j] * slope[j];
                for (int j = 0; j < t.keys; j++) slope[j] = p[j] * (slope[j] - mean) * SCALE;
                mix(t, slope, k, at_q);
                spread(t, slope, q, at_k);
                spread(t, p, out, at_v);
            }
    }
}
