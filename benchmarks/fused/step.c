// The loss and gradients of the library's Transformer at the size of laptop's CFQ model.
// `at_x` is the gradient at x, and a weight's `slope` is its own.
#include "attention.h"

enum { W = 128, HIDDEN = 256, LAYERS = 2 };

typedef struct {
    float *value, *slope, *flipped;  // the last is the value's transpose
} Weight;
typedef struct {
    Weight gain, bias;
} Norm;
typedef struct {
    Weight weight, bias;
} Linear;
typedef struct {
    Linear query;
    Weight key, value;
    Linear out;
} Attention;
typedef struct {
    Norm norm;
    Linear widen, narrow;
} FeedForward;
// In the order of the Transformer's parameters.
typedef struct {
    Weight embedding;
    struct {
        Norm norm;
        Attention own;
        FeedForward feed;
    } encoder[LAYERS];
    struct {
        Norm norm;
        Attention own;
        Norm cross_norm;
        Attention cross;
        FeedForward feed;
    } decoder[LAYERS];
    Norm encoder_norm, decoder_norm;
} Model;

// `x` is the residual stream on the way forward, and its gradient on the way back.
typedef struct {
    int n;
    const int64_t *starts, *tokens;
    float *x;
} Side;
typedef struct {
    float *unit, *y, *share;
} Normed;
typedef struct {
    Normed in;
    float *q, *k, *v, *mixed;
} Attended;
typedef struct {
    Normed in;
    float *hidden;
} Fed;

static float *free_room, *scratch[4];
static int sentences;

static float *room(int64_t count) {
    float *taken = free_room;
    free_room += (count + D - 1) / D * D;
    return taken;
}

static float *linear(Linear l, int n, int in, int out, const float *x, float *onto) {
    float *y = onto ? onto : room(n * out);
    ROWS(i, n)
        ACROSS(c, out)
            AT(y + i * out + c) = AT(l.bias.value + c) + (onto ? AT(y + i * out + c) : ZERO);
    times(n, out, in, x, l.weight.flipped, 1, y);
    return y;
}

static void weight_back(Weight w, int n, int in, int out, const float *x, const float *at_y,
                        int keep, float *at_x) {
    times(n, in, out, at_y, w.value, keep, at_x);
    add_transposed_times(out, in, n, at_y, x, w.slope);
}

static void linear_back(Linear l, int n, int in, int out, const float *x, const float *at_y,
                        float *at_x) {
    ROWS(i, n)
        ACROSS(c, out) AT(l.bias.slope + c) += AT(at_y + i * out + c);
    weight_back(l.weight, n, in, out, x, at_y, 0, at_x);
}

static Normed norm(Norm p, Side s) {
    Normed r = {room(s.n * W), room(s.n * W), room(s.n)};
    ROWS(i, s.n) {
        Floats sum = ZERO, squares = ZERO;
        ACROSS(c, W) sum += AT(s.x + i * W + c);
        float mean = total(sum) / W;
        ACROSS(c, W) squares += (AT(s.x + i * W + c) - mean) * (AT(s.x + i * W + c) - mean);
        float share = r.share[i] = 1 / sqrtf(total(squares) / W + 1e-5f);
        ACROSS(c, W) {
            Floats unit = AT(r.unit + i * W + c) = (AT(s.x + i * W + c) - mean) * share;
            AT(r.y + i * W + c) = unit * AT(p.gain.value + c) + AT(p.bias.value + c);
        }
    }
    return r;
}

static void norm_back(Norm p, Side s, Normed r, const float *at_y) {
    ROWS(i, s.n) {
        Floats sum = ZERO, along = ZERO, at_unit[W / D];
        ACROSS(c, W) {
            Floats slope = AT(at_y + i * W + c), unit = AT(r.unit + i * W + c);
            AT(p.bias.slope + c) += slope;
            AT(p.gain.slope + c) += slope * unit;
            sum += at_unit[c / D] = slope * AT(p.gain.value + c);
            along += at_unit[c / D] * unit;
        }
        float mean = total(sum) / W, part = total(along) / W, share = r.share[i];
        ACROSS(c, W)
            AT(s.x + i * W + c) += (at_unit[c / D] - mean - AT(r.unit + i * W + c) * part) * share;
    }
}

// Without a `memory`, the side attends to itself.
static Attended attention(Norm p, Attention a, Side s, int causal, Side seen, const float *memory) {
    Normed in = norm(p, s);
    Attended r = {in, linear(a.query, s.n, W, W, in.y, 0), room(seen.n * W), room(seen.n * W),
                  room(s.n * W)};
    times(seen.n, W, W, memory ? memory : in.y, a.key.flipped, 0, r.k);
    times(seen.n, W, W, memory ? memory : in.y, a.value.flipped, 0, r.v);
    attend(sentences, W, causal, s.starts, seen.starts, r.q, r.k, r.v, r.mixed, 0, 0, 0);
    linear(a.out, s.n, W, W, r.mixed, s.x);
    return r;
}

static void attention_back(Norm p, Attention a, Side s, int causal, Side seen, Attended r,
                           const float *memory, float *at_memory) {
    float *at = scratch[0], *at_q = scratch[1], *at_k = scratch[2], *at_v = scratch[3];
    linear_back(a.out, s.n, W, W, r.mixed, s.x, at);
    attend(sentences, W, causal, s.starts, seen.starts, r.q, r.k, r.v, at, at_q, at_k, at_v);
    linear_back(a.query, s.n, W, W, r.in.y, at_q, at);
    weight_back(a.key, seen.n, W, W, memory ? memory : r.in.y, at_k, 1, memory ? at_memory : at);
    weight_back(a.value, seen.n, W, W, memory ? memory : r.in.y, at_v, 1, memory ? at_memory : at);
    norm_back(p, s, r.in, at);
}

static Fed feed(FeedForward f, Side s) {
    Normed in = norm(f.norm, s);
    float *h = linear(f.widen, s.n, W, HIDDEN, in.y, 0);
    ACROSS(c, s.n * HIDDEN) AT(h + c) = where(AT(h + c) > 0, AT(h + c), ZERO);
    linear(f.narrow, s.n, HIDDEN, W, h, s.x);
    return (Fed){in, h};
}

static void feed_back(FeedForward f, Side s, Fed r) {
    float *at = scratch[0], *at_h = scratch[1];
    linear_back(f.narrow, s.n, HIDDEN, W, r.hidden, s.x, at_h);
    ACROSS(c, s.n * HIDDEN) AT(at_h + c) = where(AT(r.hidden + c) > 0, AT(at_h + c), ZERO);
    linear_back(f.widen, s.n, W, HIDDEN, r.in.y, at_h, at);
    norm_back(f.norm, s, r.in, at);
}

static Side embed(Weight table, const float *positions, const int64_t *starts,
                  const int64_t *tokens) {
    Side s = {starts[sentences], starts, tokens, room(starts[sentences] * W)};
    ROWS(one, sentences)
        for (int64_t i = starts[one]; i < starts[one + 1]; i++)
            ACROSS(c, W)
                AT(s.x + i * W + c) = AT(positions + (i - starts[one]) * W + c) +
                                      sqrtf(W) * AT(table.value + tokens[i] * W + c);
    return s;
}

static void embed_back(Weight table, Side s) {
    ROWS(i, s.n)
        ACROSS(c, W) AT(table.slope + s.tokens[i] * W + c) += sqrtf(W) * AT(s.x + i * W + c);
}

// The table has rows of zeros after its `words`, up to a multiple of 64.
static double output(Weight table, int words, int n, const float *y, const int64_t *gold,
                     float *at_y) {
    int rows = (words + 63) / 64 * 64;
    float *logits = room(n * rows);
    double loss = 0;
    times(n, rows, W, y, table.flipped, 0, logits);
    ROWS(i, n) {
        float *row = logits + i * rows;
        Floats top = ZERO - 1e9f, sum = ZERO;
        for (int c = words; c < rows; c++) row[c] = -1e6f;
        ACROSS(c, rows) top = where(AT(row + c) > top, AT(row + c), top);
        float most = greatest(top), behind = most - row[gold[i]];
        ACROSS(c, rows) sum += AT(row + c) = exponential(AT(row + c) - most);
        float whole = total(sum), share = 1 / whole;
        ACROSS(c, rows) AT(row + c) *= share;
        row[gold[i]] -= 1;
        loss += logf(whole) + behind;
    }
    weight_back(table, n, W, rows, y, logits, 0, at_y);
    return loss;
}

// Returns the sentences' summed loss, and adds its gradient to the model's slopes.
double learn(const Model *m, int words, const float *positions, float *memory_to_use, int count,
             const int64_t *source_starts, const int64_t *source_tokens,
             const int64_t *target_starts, const int64_t *given, const int64_t *gold) {
    free_room = memory_to_use, sentences = count;
    Side s = embed(m->embedding, positions, source_starts, source_tokens);
    Side t = embed(m->embedding, positions, target_starts, given);
    ROWS(i, 4) scratch[i] = room((s.n > t.n ? s.n : t.n) * HIDDEN);
    Attended read[LAYERS], own[LAYERS], cross[LAYERS];
    Fed source_fed[LAYERS], target_fed[LAYERS];
    ROWS(i, LAYERS) {
        read[i] = attention(m->encoder[i].norm, m->encoder[i].own, s, 0, s, 0);
        source_fed[i] = feed(m->encoder[i].feed, s);
    }
    Normed memory = norm(m->encoder_norm, s);
    ROWS(i, LAYERS) {
        own[i] = attention(m->decoder[i].norm, m->decoder[i].own, t, 1, t, 0);
        cross[i] = attention(m->decoder[i].cross_norm, m->decoder[i].cross, t, 0, s, memory.y);
        target_fed[i] = feed(m->decoder[i].feed, t);
    }
    Normed last = norm(m->decoder_norm, t);
    double loss = output(m->embedding, words, t.n, last.y, gold, scratch[0]);

    float *at_memory = memset(room(s.n * W), 0, sizeof(float) * s.n * W);
    memset(t.x, 0, sizeof(float) * t.n * W);
    norm_back(m->decoder_norm, t, last, scratch[0]);
    for (int i = LAYERS; i--;) {
        feed_back(m->decoder[i].feed, t, target_fed[i]);
        attention_back(m->decoder[i].cross_norm, m->decoder[i].cross, t, 0, s, cross[i], memory.y,
                       at_memory);
        attention_back(m->decoder[i].norm, m->decoder[i].own, t, 1, t, own[i], 0, 0);
    }
    embed_back(m->embedding, t);
    memset(s.x, 0, sizeof(float) * s.n * W);
    norm_back(m->encoder_norm, s, memory, at_memory);
    for (int i = LAYERS; i--;) {
        feed_back(m->encoder[i].feed, s, source_fed[i]);
        attention_back(m->encoder[i].norm, m->encoder[i].own, s, 0, s, read[i], 0, 0);
    }
    embed_back(m->embedding, s);
    return loss;
}
