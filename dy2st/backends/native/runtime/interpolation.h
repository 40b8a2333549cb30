/* `np.interp`. It looks at the knots that NumPy looks at, so the two agree even if they do not rise. */

typedef struct {
    const double *first;
    int64_t step;
} strided;
#define AT(vector, k) (vector).first[(k) * (vector).step]

/* The last knot at or before a point within the table, tried first around the one last found. */
INLINE int64_t knot_before(double x, strided knots, int64_t count, int64_t near) {
    enum { REACH = 8 };
    int64_t low = 0, high = count;
    if (count <= 4) {
        while (low + 1 < count && x >= AT(knots, low + 1)) low++;
        return low;
    }
    near = near > count - 3 ? count - 3 : near < 1 ? 1 : near;
    if (x < AT(knots, near)) {
        if (!(x < AT(knots, near - 1))) return near - 1;
        high = near - 1;
        if (near > REACH && x >= AT(knots, near - REACH)) low = near - REACH;
    } else {
        if (x < AT(knots, near + 1)) return near;
        if (x < AT(knots, near + 2)) return near + 1;
        low = near + 2;
        if (near + REACH < count - 1 && x < AT(knots, near + REACH)) high = near + REACH;
    }
    while (low < high) {
        int64_t middle = (low + high) >> 1;
        bool is_past = x >= AT(knots, middle);
        low = is_past ? middle + 1 : low;
        high = is_past ? high : middle;
    }
    return low - 1;
}

INLINE double interpolated(double x, strided knots, strided heights, int64_t count, double left, double right, int64_t *near) {
    if (count == 1) return x < AT(knots, 0) ? left : x > AT(knots, 0) ? right : AT(heights, 0);
    if (x != x) return x;
    int64_t k = *near = x > AT(knots, count - 1) ? count : x < AT(knots, 0) ? -1 : knot_before(x, knots, count, *near);
    if (k < 0 || k == count) return k < 0 ? left : right;
    double x0 = AT(knots, k), y0 = AT(heights, k);
    if (k == count - 1 || x == x0) return y0;
    double x1 = AT(knots, k + 1), y1 = AT(heights, k + 1), slope = (y1 - y0) / (x1 - x0);
    double y = slope * (x - x0) + y0;
    if (UNLIKELY(y != y)) y = slope * (x - x1) + y1; /* an infinite height has a side that works */
    return UNLIKELY(y != y) && y0 == y1 ? y0 : y;
}
