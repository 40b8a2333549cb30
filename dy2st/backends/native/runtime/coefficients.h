/* Written by tools/derive_coefficients.py. */
#if BITS == 32
static const REAL F(ln2_0) = 0.6931471824645996f;
static const REAL F(ln2_1) = -1.9046542121259336e-09f;
static const REAL F(short_ln2_0) = 0.693145751953125f;
static const REAL F(short_ln2_1) = 1.428606765330187e-06f;
static const REAL F(log2_e_0) = 1.4426950216293335f;
static const REAL F(log2_e_1) = 1.925963033500011e-08f;
static const REAL F(log10_e_0) = 0.4342944920063019f;
static const REAL F(log10_e_1) = -1.0103049952192578e-08f;
static const REAL F(half_pi_0) = 1.5707963705062866f;
static const REAL F(half_pi_1) = -4.371138828673793e-08f;
static const REAL F(half_pi_2) = -1.7151245100058819e-15f;
static const REAL F(sixth_0) = 0.1666666716337204f;
INLINE REAL F(exp_tail)(REAL x) { /* within 8.1e-9 */
    static const REAL c[] = {0.1666666716337204f, 0.04166655242443085f, 0.00833332072943449f, 0.0013926250394433737f, 0.00019882773631252348f};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2;
    return FMA(c[4], x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0])));
}
INLINE REAL F(log_tail)(REAL x) { /* within 2.4e-8 */
    static const REAL c[] = {0.08333335816860199f, 0.012496493756771088f, 0.002310933545231819f};
    REAL x1 = x, x2 = x1 * x1;
    return FMA(c[2], x2, FMA(c[1], x1, c[0]));
}
INLINE REAL F(sin_tail)(REAL x) { /* within 3.0e-11 */
    static const REAL c[] = {4.997492197844622e-09f, 0.008333331905305386f, -0.00019840039021801203f, 2.724378191487631e-06f};
    REAL x1 = x, x2 = x1 * x1;
    return FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0]));
}
INLINE REAL F(cos_tail)(REAL x) { /* within 2.1e-9 */
    static const REAL c[] = {0.0416666641831398f, -0.0013888279208913445f, 2.4542870960431173e-05f};
    REAL x1 = x, x2 = x1 * x1;
    return FMA(c[2], x2, FMA(c[1], x1, c[0]));
}
INLINE REAL F(atan_tail)(REAL x) { /* within 5.5e-10 */
    static const REAL c[] = {1.048097431066708e-08f, 0.19999976456165314f, -0.1428413987159729f, 0.11071155965328217f, -0.08623115718364716f, 0.05044116824865341f};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2;
    return FMA(FMA(c[5], x1, c[4]), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0])));
}
#else
static const REAL F(ln2_0) = 0.6931471805599453;
static const REAL F(ln2_1) = 2.3190468138462996e-17;
static const REAL F(short_ln2_0) = 0.6931471805598903;
static const REAL F(short_ln2_1) = 5.497923018708371e-14;
static const REAL F(log2_e_0) = 1.4426950408889634;
static const REAL F(log2_e_1) = 2.0355273740931033e-17;
static const REAL F(log10_e_0) = 0.4342944819032518;
static const REAL F(log10_e_1) = 1.098319650216765e-17;
static const REAL F(half_pi_0) = 1.5707963267948966;
static const REAL F(half_pi_1) = 6.123233995736766e-17;
static const REAL F(half_pi_2) = -1.4973849048591698e-33;
static const REAL F(sixth_0) = 0.16666666666666666;
INLINE REAL F(exp_tail)(REAL x) { /* within 8.1e-18 */
    static const REAL c[] = {0.16666666666666669, 0.041666666666666664, 0.008333333333330039, 0.0013888888888886537, 0.00019841269863171557, 2.4801587317228724e-05, 2.7557268276905696e-06, 2.7557282838800484e-07, 2.5100472505694996e-08, 2.09112987659402e-09};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
    return FMA(FMA(c[9], x1, c[8]), x8, FMA(FMA(FMA(c[7], x1, c[6]), x2, FMA(c[5], x1, c[4])), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0]))));
}
INLINE REAL F(log_tail)(REAL x) { /* within 3.9e-17 */
    static const REAL c[] = {0.08333333333333337, 0.012499999999968595, 0.002232142861404335, 0.0004340275612264664, 8.8783638306942e-05, 1.8715480469428762e-05, 4.460586451734438e-06};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2;
    return FMA(FMA(c[6], x2, FMA(c[5], x1, c[4])), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0])));
}
INLINE REAL F(fine_log_tail)(REAL x) { /* within 1.8e-21 */
    static const REAL c[] = {4.627632918426337e-18, 0.012499999999999997, 0.0022321428571433874, 0.0004340277777316159, 8.877841110183966e-05, 1.8779998940832638e-05, 4.0697139495360785e-06, 8.917330660143364e-07, 2.2663111120150487e-07};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
    return FMA(c[8], x8, FMA(FMA(FMA(c[7], x1, c[6]), x2, FMA(c[5], x1, c[4])), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0]))));
}
INLINE REAL F(sin_tail)(REAL x) { /* within 1.3e-20 */
    static const REAL c[] = {-9.238538597768388e-18, 0.008333333333333331, -0.00019841269841264567, 2.7557319218954762e-06, -2.505210610025599e-08, 1.6058510875319195e-10, -7.585486485235938e-13};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2;
    return FMA(FMA(c[6], x2, FMA(c[5], x1, c[4])), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0])));
}
INLINE REAL F(cos_tail)(REAL x) { /* within 1.4e-18 */
    static const REAL c[] = {0.041666666666666664, -0.0013888888888887241, 2.480158729853226e-05, -2.7557317151858866e-07, 2.0876121534608454e-09, -1.1380868171449914e-11};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2;
    return FMA(FMA(c[5], x1, c[4]), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0])));
}
INLINE REAL F(atan_tail)(REAL x) { /* within 1.2e-18 */
    static const REAL c[] = {-1.7313622525936572e-17, 0.199999999999998, -0.14285714285658824, 0.1111111110505757, -0.09090908748635232, 0.07692296234491514, -0.06666422364033206, 0.05878900032342983, -0.052302411507894, 0.045506220391755364, -0.034545610104858494, 0.01625813206497921};
    REAL x1 = x, x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
    return FMA(FMA(FMA(c[11], x1, c[10]), x2, FMA(c[9], x1, c[8])), x8, FMA(FMA(FMA(c[7], x1, c[6]), x2, FMA(c[5], x1, c[4])), x4, FMA(FMA(c[3], x1, c[2]), x2, FMA(c[1], x1, c[0]))));
}
#endif
